#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <utility>

#include <idem/stores/memory/shard_lock.hpp>
#include <idem/stores/memory/table.hpp>

namespace idem::detail::memory {

/// What a store's shards have in common.
struct Commons {
  Commons(std::size_t max_bytes, const Clock* custom) : clock(custom), budget(max_bytes) {}

  [[nodiscard]] Duration reading() const noexcept {
    return clock != nullptr ? clock->now() : monotonic_now();
  }
  [[nodiscard]] Duration now() const noexcept { return reading() - start; }

  const Clock* clock;
  Duration start = reading();
  /// Versions follow the calendar, so that fences and ETags also rise from one process to the next.
  Duration first_version =
      std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch());
  alignas(64) Budget budget;
  Pool pool;
  Seats seats;
};

/// The keys that share one lock.
class alignas(64) Shard {
 public:
  explicit Shard(Commons& commons) : table_(commons.budget, commons.pool), commons_(commons) {}

  /// Shows `see` the key's entry.
  template <std::invocable<const EntryView*> See>
  void look(std::uint32_t hash, const SplitKey& key, const See& see) {
    const ShardLock::Reading reading{lock_, commons_.seats};
    const Node* const node = table_.find(hash, key).node;
    show(node, commons_.now(), see);
  }

  /// Shows `decide` the key's entry and makes the write that it gives, if any, with `tail` behind its value.
  /// False if there is no room.
  template <std::invocable<const EntryView*> Decide>
  bool exchange(std::uint32_t hash, std::string_view key, const Decide& decide, std::string_view tail,
                bool bare, Version& written) {
    ShardLock::Writing writing{lock_, commons_.seats};
    const Index::Position at = table_.find(hash, key);
    const Duration now = commons_.now();
    const Write* const write = show(at.node, now, decide);
    if (write == nullptr) return true;

    // The shard remembers its last version, so an erased key needs no tombstone to keep them rising.
    last_version_ =
        std::max(last_version_ + 1, static_cast<std::uint64_t>((commons_.first_version + now).count()));
    if (write->ttl <= Duration::zero()) {
      table_.erase(at);
    } else {
      const std::size_t size = write->value.size() + tail.size();
      const Node header{Version{last_version_},
                        now,
                        plus(now, write->ttl),
                        hash,
                        static_cast<std::uint32_t>(size),
                        static_cast<std::uint16_t>(key.size()),
                        bare};
      const bool fits = header.value_size == size && header.key_size == key.size();
      if (!fits || !table_.put(at, header, key, write->value, tail, !is_live(at.node, now))) return false;
    }
    written = Version{last_version_};
    if (waiters_ != 0) [[unlikely]] {
      writing.end();
      wake_waiters();
    }
    return true;
  }

  void wait_for_change(std::uint32_t hash, std::string_view key, Version seen, Duration timeout) {
    std::unique_lock lock{lock_.among_readers()};
    ++waiters_;
    changed_.wait_for(lock, std::min(timeout, longest_span), [&] {
      const Node* const node = table_.find(hash, key).node;
      return (is_live(node, commons_.now()) ? node->version : absent) != seen;
    });
    --waiters_;
  }

  template <std::invocable<const Table&> Look>
  void look_at_table(const Look& look) {
    const std::lock_guard lock{lock_.among_readers()};
    look(std::as_const(table_));
  }

  void reclaim() noexcept {
    const ShardLock::Writing writing{lock_, commons_.seats};
    table_.reclaim(commons_.now());
  }

 private:
  static bool is_live(const Node* node, Duration now) noexcept {
    return node != nullptr && node->expires > now;
  }

  template <std::invocable<const EntryView*> See>
  static auto show(const Node* node, Duration now, const See& see) {
    const bool live = is_live(node, now);
    const EntryView entry = live ? node->view(now) : EntryView{};
    return see(live ? &entry : nullptr);
  }

  IDEM_COLD void wake_waiters() noexcept { changed_.notify_all(); }

  ShardLock lock_;
  std::uint32_t waiters_ = 0;
  std::uint64_t last_version_ = 0;
  Table table_;
  Commons& commons_;
  std::condition_variable_any changed_;
};

}  // namespace idem::detail::memory
