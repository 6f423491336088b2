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

/// The application's own connection, which a scan shares with the other calls.
struct Borrowed {
  explicit Borrowed(RedisExchange function) : exchange(std::move(function)) {}

  RedisExchange exchange;
  std::mutex turn;
};

/// Timeouts and reconnection are the application's too.
class BorrowedLink final : public Link {
 public:
  explicit BorrowedLink(std::shared_ptr<Borrowed> borrowed) : borrowed_(std::move(borrowed)) {}

  std::vector<RedisReply> exchange(std::span<const RedisCommand> commands, Deadline /*deadline*/) override {
    std::vector<RedisReply> replies;
    try {
      const std::lock_guard lock{borrowed_->turn};
      replies = borrowed_->exchange(commands);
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
  std::shared_ptr<Borrowed> borrowed_;
};

}  // namespace idem::redis::detail
