#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/core/hash.hpp>
#include <idem/core/random.hpp>
#include <idem/core/spin_lock.hpp>
#include <idem/store/store.hpp>
#include <idem/stores/memory/table.hpp>

namespace idem {

/// Settings of a MemoryStore.
struct MemoryOptions {
  /// Past this, writes throw StoreFull. No live record is ever evicted.
  std::size_t max_bytes = std::size_t{1} << 30;
  /// Replaces the monotonic clock, in tests. It must outlive the store.
  const Clock* clock = nullptr;
};

/// Records in this process's memory: shared by its threads, gone when it ends. Copies share the records.
/// Each write frees a few expired ones.
class MemoryStore final {
 public:
  static constexpr bool is_handle = true;

  /// What the store holds, including expired records that no write has reached yet.
  struct Usage {
    std::size_t records = 0;
    std::size_t bytes = 0;
  };

  MemoryStore() : MemoryStore(MemoryOptions{}) {}
  explicit MemoryStore(const MemoryOptions& options) : state_(std::make_shared<State>(options)) {}

  [[nodiscard]] std::optional<Entry> get(std::string_view key) const {
    const auto [shard, hash] = locate(key);
    const std::lock_guard lock{shard.lock};
    const Duration now = state_->now();
    const Node* const node = shard.live(hash, key, now);
    return node != nullptr ? std::optional{node->entry(now)} : std::nullopt;
  }

  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    const auto [shard, hash] = locate(key);
    const bool fits = key.size() + value.size() <= std::numeric_limits<std::uint32_t>::max();
    for (std::size_t reclaimed = 0; fits; ++reclaimed) {
      std::unique_lock lock{shard.lock};
      const Duration now = state_->now();
      const Node* const node = shard.live(hash, key, now);
      if ((node != nullptr ? node->version : absent) != expected) {
        return PutResult::conflict(node != nullptr ? std::optional{node->entry(now)} : std::nullopt);
      }
      // The shard remembers its last version, so an erased key needs no tombstone to keep them rising.
      const Version version{
          std::max(shard.last_version + 1, state_->first_version + static_cast<std::uint64_t>(now.count()))};
      if (shard.write(state_->budget, hash, {key, expected, value, ttl}, version, now)) {
        const bool awaited = shard.waiters != 0;
        lock.unlock();
        if (awaited) shard.changed.notify_all();
        return PutResult::applied(version);
      }
      lock.unlock();
      if (reclaimed == shard_count) break;
      reclaim((hash + reclaimed) % shard_count);
    }
    throw StoreFull(
        fmt::format("idem: the store is full: MemoryStore's max_bytes is {}", state_->budget.limit()));
  }

  void scan(std::string_view prefix, const ScanVisitor& visit) const {
    for (Shard& shard : state_->shards) {
      // Keys first, entries one at a time: the visitor may call the store, and results may be large.
      std::vector<std::string> keys;
      {
        const std::lock_guard lock{shard.lock};
        shard.table.for_each([&](const Node& node) {
          if (node.key().starts_with(prefix)) keys.emplace_back(node.key());
        });
      }
      for (const std::string& key : keys) {
        if (const auto entry = get(key); entry && !visit(key, *entry)) return;
      }
    }
  }

  void wait_for_change(std::string_view key, Version seen, Duration timeout) const {
    const Place place = locate(key);
    Shard& shard = place.shard;
    std::unique_lock lock{shard.lock};
    ++shard.waiters;
    shard.changed.wait_for(lock, std::min(timeout, detail::longest_span), [&] {
      const Node* const node = shard.live(place.hash, key, state_->now());
      return (node != nullptr ? node->version : absent) != seen;
    });
    --shard.waiters;
  }

  /// A call cannot be delayed on its way here, so nothing has to outlive its lifetime.
  static constexpr Duration grace() noexcept { return Duration::zero(); }

  [[nodiscard]] Usage usage() const {
    Usage usage;
    for (Shard& shard : state_->shards) {
      const std::lock_guard lock{shard.lock};
      usage.records += shard.table.count();
      usage.bytes += shard.table.bytes();
    }
    return usage;
  }

 private:
  using Node = detail::memory::Node;

  static constexpr std::size_t shard_count = 64;

  struct alignas(64) Shard {
    [[nodiscard]] const Node* live(std::uint32_t hash, std::string_view key, Duration now) const noexcept {
      const Node* const node = table.find(hash, key);
      return node != nullptr && node->expires > now ? node : nullptr;
    }

    bool write(detail::memory::Budget& budget, std::uint32_t hash, const Write& write, Version version,
               Duration now) {
      last_version = version.number();
      if (write.ttl <= Duration::zero()) {
        table.erase(budget, hash, write.key);
        return true;
      }
      return table.put(budget, hash, write.key, write.value, version, now, detail::plus(now, write.ttl),
                       write.expected == absent);
    }

    detail::SpinLock lock;
    std::uint32_t waiters = 0;
    std::uint64_t last_version = 0;
    detail::memory::Table table;
    std::condition_variable_any changed;
  };

  struct State {
    explicit State(const MemoryOptions& options) : clock(options.clock), budget(options.max_bytes) {}

    [[nodiscard]] Duration reading() const noexcept {
      return clock != nullptr ? clock->now() : detail::monotonic_now();
    }
    [[nodiscard]] Duration now() const noexcept { return reading() - start; }

    std::array<Shard, shard_count> shards;
    const Clock* clock;
    Duration start = reading();
    /// Versions follow the calendar, so that fences and ETags also rise from one process to the next.
    std::uint64_t first_version = static_cast<std::uint64_t>(
        std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch()).count());
    /// Clients choose keys; without a secret they could choose keys that collide.
    std::array<char, XXH3_SECRET_SIZE_MIN> secret = detail::secure_random<decltype(secret)>();
    alignas(64) detail::memory::Budget budget;
  };

  struct Place {
    Shard& shard;
    std::uint32_t hash;
  };

  [[nodiscard]] Place locate(std::string_view key) const noexcept {
    const std::uint64_t hash =
        XXH3_64bits_withSecret(key.data(), key.size(), state_->secret.data(), state_->secret.size());
    return {state_->shards[(hash >> 32) % shard_count], static_cast<std::uint32_t>(hash)};
  }

  void reclaim(std::size_t index) const {
    Shard& shard = state_->shards[index];
    const std::lock_guard lock{shard.lock};
    shard.table.reclaim(state_->budget, state_->now());
  }

  std::shared_ptr<State> state_;
};

}  // namespace idem
