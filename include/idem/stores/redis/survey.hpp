#pragma once

// What INFO says about whether a server can be trusted with a record.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <idem/core/text.hpp>
#include <idem/stores/redis/link.hpp>

namespace idem::redis::detail {

/// The text of a reply to INFO.
class ServerInfo {
 public:
  explicit ServerInfo(std::string_view text) noexcept : text_(text) {}

  /// Empty if there is no such field.
  [[nodiscard]] std::string_view field(std::string_view name) const {
    const std::string start = fmt::format("\n{}:", name);
    const auto at = text_.find(start);
    if (at == std::string_view::npos) return {};
    const std::string_view rest = text_.substr(at + start.size());
    return rest.substr(0, rest.find_first_of("\r\n"));
  }

  [[nodiscard]] std::int64_t number(std::string_view name) const {
    return idem::detail::parse_number<std::int64_t>(field(name)).value_or(0);
  }

  /// The replicas that have finished their first synchronisation, and so can acknowledge a write.
  [[nodiscard]] std::int64_t online_replicas() const {
    std::int64_t online = 0;
    for (std::size_t at = 0; (at = text_.find("state=online", at)) != std::string_view::npos; ++at) ++online;
    return online;
  }

 private:
  std::string_view text_;
};

inline void expect_primary(const ServerInfo& info, const Link& link) {
  if (info.field("role") == "slave")
    throw Unavailable(link.name() + " is a read-only replica, not a primary");
  if (info.field("redis_mode") == "sentinel" || info.field("server_mode") == "sentinel") {
    throw StoreError(link.name() + " is a Sentinel: use a redis+sentinel:// URL");
  }
}

inline void expect_no_eviction(const ServerInfo& info, const Link& link) {
  const std::string_view policy = info.field("maxmemory_policy");
  if (policy == "noeviction" || info.field("maxmemory") == "0") return;
  throw StoreError(
      fmt::format("{} may evict live records, which lets effects repeat: its maxmemory-policy is {}. Set "
                  "maxmemory-policy to "
                  "noeviction, or accept the risk with RedisOptions::allow_eviction",
                  link.name(), policy.empty() ? "not reported" : policy));
}

/// Decides, from one INFO after another, whether a primary's writes count without a replica.
///
/// A primary that has lost its replicas may be on the wrong side of a partition, with one of them promoted,
/// so it must not carry on alone. One that was just promoted has nobody to fear, and may.
class ReplicaWatch {
 public:
  void observe(const ServerInfo& info, const std::string& server) {
    online_ = info.online_replicas();
    syncing_ = info.number("connected_slaves") - online_;
    if (online_ > 0)
      known_ = {server, std::string{info.field("run_id")}, std::string{info.field("master_replid")}};
    // The server's own evidence, for a client that arrives after the loss. It lasts for repl-backlog-ttl.
    const bool has_served = info.number("repl_backlog_active") == 1 &&
                            info.number("sync_full") + info.number("sync_partial_ok") > syncing_;
    replicated_ = has_served || (known_ && (info.field("master_replid") == known_->history ||
                                            has_just_restarted(info, server, *known_)));
  }

  [[nodiscard]] bool replicated() const noexcept { return replicated_; }
  [[nodiscard]] std::int64_t online() const noexcept { return online_; }
  /// A first replica is about to come online.
  [[nodiscard]] bool expecting_first() const noexcept { return !replicated_ && syncing_ > 0; }

 private:
  /// The primary that was last seen with a replica.
  struct Sighting {
    std::string server;
    std::string process;
    std::string history;
  };

  /// A restart wipes the server's evidence, while its replicas may be electing a successor. A server that has
  /// loaded a snapshot reports an earlier history just as a promoted one does, but at the old address.
  static bool has_just_restarted(const ServerInfo& info, const std::string& server, const Sighting& known) {
    if (info.field("run_id") == known.process || info.number("uptime_in_seconds") >= 60) return false;
    return info.number("second_repl_offset") < 0 ||
           (server == known.server && info.field("master_replid2") == known.history);
  }

  std::int64_t online_ = 0;
  std::int64_t syncing_ = 0;
  bool replicated_ = false;
  std::optional<Sighting> known_;
};

}  // namespace idem::redis::detail
