#pragma once

// The guard that a competent user would write by hand, on four maps. It checks fingerprints and expiry; it
// has no scopes, leases, owner checks, waiting or memory limit.

#include <array>
#include <chrono>
#include <concepts>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#ifdef IDEM_BENCH_PEERS
#include <boost/unordered/concurrent_flat_map.hpp>
#include <libcuckoo/cuckoohash_map.hh>
#include <tbb/concurrent_hash_map.h>
#endif

namespace bench {

// Each map offers: `insert_or(key, value, on_found)`, true if it inserted; `update(key, change)`;
// `erase_if(test)`.

template <class Value>
class MutexMap {
 public:
  static constexpr std::string_view name = "mutex + unordered_map";

  bool insert_or(const std::string& key, const Value& value, std::invocable<Value&> auto on_found) {
    const std::lock_guard lock{mutex_};
    const auto [place, inserted] = map_.try_emplace(key, value);
    if (!inserted) on_found(place->second);
    return inserted;
  }
  void update(const std::string& key, std::invocable<Value&> auto change) {
    const std::lock_guard lock{mutex_};
    change(map_.at(key));
  }
  void erase_if(std::predicate<const Value&> auto test) {
    const std::lock_guard lock{mutex_};
    std::erase_if(map_, [&](const auto& entry) { return test(entry.second); });
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, Value> map_;
};

#ifdef IDEM_BENCH_PEERS

template <class Value>
class BoostMap {
 public:
  static constexpr std::string_view name = "Boost concurrent_flat_map";

  bool insert_or(const std::string& key, const Value& value, std::invocable<Value&> auto on_found) {
    return map_.try_emplace_or_visit(key, value, [&](auto& entry) { on_found(entry.second); });
  }
  void update(const std::string& key, std::invocable<Value&> auto change) {
    map_.visit(key, [&](auto& entry) { change(entry.second); });
  }
  void erase_if(std::predicate<const Value&> auto test) {
    map_.erase_if([&](const auto& entry) { return test(entry.second); });
  }

 private:
  boost::concurrent_flat_map<std::string, Value> map_;
};

template <class Value>
class TbbMap {
 public:
  static constexpr std::string_view name = "TBB concurrent_hash_map";

  bool insert_or(const std::string& key, const Value& value, std::invocable<Value&> auto on_found) {
    typename Map::accessor place;
    const bool inserted = map_.insert(place, key);
    if (inserted) {
      place->second = value;
    } else {
      on_found(place->second);
    }
    return inserted;
  }
  void update(const std::string& key, std::invocable<Value&> auto change) {
    if (typename Map::accessor place; map_.find(place, key)) change(place->second);
  }
  void erase_if(std::predicate<const Value&> auto test) {
    for (auto next = map_.begin(); next != map_.end();) {
      if (const auto entry = next++; test(entry->second)) map_.erase(entry->first);
    }
  }

 private:
  using Map = tbb::concurrent_hash_map<std::string, Value>;
  Map map_;
};

template <class Value>
class CuckooMap {
 public:
  static constexpr std::string_view name = "libcuckoo";

  bool insert_or(const std::string& key, const Value& value, std::invocable<Value&> auto on_found) {
    return map_.upsert(key, on_found, value);
  }
  void update(const std::string& key, std::invocable<Value&> auto change) { map_.update_fn(key, change); }
  void erase_if(std::predicate<const Value&> auto test) {
    auto table = map_.lock_table();
    for (auto entry = table.begin(); entry != table.end();)
      entry = test(entry->second) ? table.erase(entry) : std::next(entry);
  }

 private:
  libcuckoo::cuckoohash_map<std::string, Value> map_;
};

#endif

template <template <class> class Map>
class HandWrittenGuard {
  using Clock = std::chrono::steady_clock;

 public:
  using Fingerprint = std::array<char, 16>;
  static constexpr std::string_view name = Map<int>::name;

  HandWrittenGuard() = default;
  explicit HandWrittenGuard(Clock::duration retention) : retention_(retention) {}

  /// The handler's result or the recorded one; none for a running duplicate or another payload.
  std::optional<std::string> run(const std::string& key, const Fingerprint& fingerprint,
                                 std::invocable auto handler) {
    const Clock::time_point now = Clock::now();
    const Record claim{now + retention_, fingerprint};
    std::optional<std::string> result;
    bool expired = false;
    const bool inserted = requests_.insert_or(key, claim, [&](Record& record) {
      expired = record.expires <= now;
      if (expired) record = claim;
      if (record.done && record.fingerprint == fingerprint) result = record.result;
    });
    if (!inserted && !expired) return result;
    result = handler();
    requests_.update(key, [&](Record& record) {
      record.result = *result;
      record.done = true;
    });
    return result;
  }

  bool insert(const std::string& key) {
    const Clock::time_point now = Clock::now();
    bool expired = false;
    const bool inserted = seen_.insert_or(key, now + retention_, [&](Clock::time_point& expires) {
      expired = expires <= now;
      if (expired) expires = now + retention_;
    });
    return inserted || expired;
  }

  /// Without this the maps would grow for ever. The benchmark calls it once for each pass over the keys.
  void sweep_requests() {
    requests_.erase_if([now = Clock::now()](const Record& record) { return record.expires <= now; });
  }
  void sweep_keys() {
    seen_.erase_if([now = Clock::now()](Clock::time_point expires) { return expires <= now; });
  }

 private:
  struct Record {
    Clock::time_point expires;
    Fingerprint fingerprint{};
    bool done = false;
    std::string result{};
  };

  Clock::duration retention_ = std::chrono::hours{24};
  Map<Record> requests_;
  Map<Clock::time_point> seen_;
};

}  // namespace bench
