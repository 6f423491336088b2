#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <idem/stores/redis/router.hpp>

namespace idem::redis::detail {

/// Lists the keys with a prefix on every primary. It has links of its own, since a cursor means nothing to a
/// server that has restarted or taken over: if a link breaks, the scan fails rather than miss keys.
class KeyScan {
 public:
  KeyScan(Router& router, Duration timeout, std::string_view prefix) : router_(router), timeout_(timeout) {
    for (const char letter : prefix) pattern_.append({'\\', letter});
    pattern_ += '*';
  }

  /// Some more keys, possibly none; nothing once the scan is over.
  std::optional<std::vector<std::string>> next_page() {
    try {
      if (primaries_.empty()) start();
      if (finished_ < primaries_.size()) return read_page(*primaries_[finished_]);
      // A key that moves to a node already scanned is missed.
      if (first_layout_.find('[') == std::string::npos && layout() == first_layout_) return std::nullopt;
      throw StoreError("the Redis cluster moved slots, so keys may be missing: scan again");
    } catch (const StoreError& error) {
      throw StoreError(std::string{"idem: a scan failed: "} + error.what(), Applied::no);
    }
  }

 private:
  void start() {
    const Deadline deadline{timeout_};
    std::vector<Endpoint> members = router_.members();
    const SlotMap map = ask_any(members, deadline, [&](const Endpoint& endpoint, Deadline limit) {
      std::unique_ptr<Link> link = router_.dial(endpoint, limit);
      const RedisReply reply = ask(*link, {"INFO"}, limit);
      const ServerInfo info{text_of(*reply)};
      clustered_ = info.number("cluster_enabled") == 1;
      if (clustered_) return read_slot_map(*ask(*link, {"CLUSTER", "SLOTS"}, limit), endpoint);
      expect_primary(info, *link);
      primaries_.push_back(std::move(link));
      return SlotMap{};
    });
    for (const Endpoint& member : map.members) {
      const auto serves = [&](const SlotMap::Range& range) { return range.primary == member; };
      if (std::any_of(map.ranges.begin(), map.ranges.end(), serves))
        primaries_.push_back(router_.dial(member, deadline));
    }
    first_layout_ = layout();
  }

  std::vector<std::string> read_page(Link& primary) {
    const RedisReply page =
        ask(primary, {"SCAN", cursor_, "MATCH", pattern_, "COUNT", "250"}, Deadline{timeout_});
    const auto parts = members_of(*page);
    if (parts.size() != 2) throw StoreError(primary.name() + " gave a reply that is not SCAN's");
    cursor_ = text_of(*parts[0]);
    if (cursor_ == "0") ++finished_;
    std::vector<std::string> keys;
    for (const redisReply* key : members_of(*parts[1])) keys.emplace_back(text_of(*key));
    return keys;
  }

  /// Each primary's own account of its slots, with those on the move in square brackets.
  [[nodiscard]] std::string layout() const {
    std::string slots;
    for (std::size_t i = 0; clustered_ && i < primaries_.size(); ++i) {
      const RedisReply nodes = ask(*primaries_[i], {"CLUSTER", "NODES"}, Deadline{timeout_});
      std::string_view own = text_of(*nodes);
      for (const char* field : {"myself,", "connected"})
        own.remove_prefix(std::min(own.find(field), own.size()));
      slots += own.substr(0, own.find('\n'));
    }
    return slots;
  }

  Router& router_;
  Duration timeout_;
  std::string pattern_;
  std::vector<std::unique_ptr<Link>> primaries_;
  bool clustered_ = false;
  std::string first_layout_;
  std::size_t finished_ = 0;
  std::string cursor_ = "0";
};

}  // namespace idem::redis::detail
