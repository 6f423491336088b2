#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <idem/core/text.hpp>
#include <idem/stores/redis/connection.hpp>

namespace idem::redis::detail {

/// A link to the primary that a Sentinel named. It is spent as soon as that Sentinel announces a failover or
/// goes away, because a deposed primary accepts writes for some seconds more.
class SentinelLink final : public Link {
 public:
  SentinelLink(std::unique_ptr<Link> primary, std::unique_ptr<Link> announcements)
      : primary_(std::move(primary)), announcements_(std::move(announcements)) {}

  std::vector<RedisReply> exchange(std::span<const RedisCommand> commands, Deadline deadline) override {
    return primary_->exchange(commands, deadline);
  }
  [[nodiscard]] bool spent() const override { return announcements_->spent() || primary_->spent(); }
  [[nodiscard]] std::string name() const override { return primary_->name(); }

 private:
  std::unique_ptr<Link> primary_;
  std::unique_ptr<Link> announcements_;
};

/// Dials a service's primary. It asks anew each time: a restarted server believes that it still is the
/// primary.
struct SentinelDial {
  std::unique_ptr<Link> operator()(Deadline deadline) {
    auto [address, sentinel] = ask_any(sentinels, deadline, [&](const Endpoint& endpoint, Deadline limit) {
      auto connection = std::make_unique<Connection>(endpoint, security, sentinel_login, limit);
      Endpoint primary = locate_and_listen(*connection, limit);
      return std::pair{std::move(primary), std::move(connection)};
    });
    // The next Sentinel comes first next time, in case this one is cut off and names a dead primary.
    std::rotate(sentinels.begin(), sentinels.begin() + 1, sentinels.end());
    auto primary = std::make_unique<Connection>(address, security, login, deadline);
    return std::make_unique<SentinelLink>(std::move(primary), std::move(sentinel));
  }

  /// The commands travel together, so that no failover falls between the answer and the subscription.
  Endpoint locate_and_listen(Link& sentinel, Deadline deadline) const {
    const std::array<RedisCommand, 3> commands{RedisCommand{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", service},
                                               RedisCommand{"SUBSCRIBE", "+promoted-slave"},
                                               RedisCommand{"SUBSCRIBE", "+switch-master"}};
    const std::vector<RedisReply> replies = sentinel.exchange(commands, deadline);
    for (std::size_t i = 0; i < commands.size(); ++i)
      expect_accepted(*replies[i], sentinel, commands.at(i).front());
    const auto address = members_of(*replies.front());
    const auto port =
        address.size() == 2 ? idem::detail::parse_number<std::uint16_t>(text_of(*address[1])) : std::nullopt;
    if (!port || *port == 0) throw StoreError(sentinel.name() + " monitors no service called " + service);
    return {std::string{text_of(*address[0])}, *port};
  }

  std::vector<Endpoint> sentinels;
  std::string service;
  Security security;
  Login sentinel_login;
  Login login;
};

}  // namespace idem::redis::detail
