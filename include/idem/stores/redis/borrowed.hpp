#pragma once

#include <algorithm>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <idem/stores/redis/link.hpp>

namespace idem::redis::detail {

/// The application's own connection. Timeouts and reconnection are the application's too.
class BorrowedLink final : public Link {
 public:
  /// `turn` is shared by all links over one connection.
  BorrowedLink(RedisExchange exchange, std::shared_ptr<std::mutex> turn)
      : exchange_(std::move(exchange)), turn_(std::move(turn)) {}

  std::vector<RedisReply> exchange(std::span<const RedisCommand> commands, Deadline /*deadline*/) override {
    std::vector<RedisReply> replies;
    try {
      const std::lock_guard lock{*turn_};
      replies = exchange_(commands);
    } catch (const std::exception& error) {
      throw Unavailable(name() + " failed: " + error.what());
    }
    if (replies.size() != commands.size() ||
        std::find(replies.begin(), replies.end(), nullptr) != replies.end()) {
      throw StoreError(name() + " did not give one reply for each command");
    }
    return replies;
  }

  [[nodiscard]] bool spent() const override { return false; }
  [[nodiscard]] std::string name() const override { return "the application's Redis connection"; }

 private:
  RedisExchange exchange_;
  std::shared_ptr<std::mutex> turn_;
};

}  // namespace idem::redis::detail
