#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/core/hash.hpp>
#include <idem/core/random.hpp>
#include <idem/store/in_place.hpp>
#include <idem/store/store.hpp>
#include <idem/stores/memory/shard.hpp>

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

  /// Moving copies, so a moved-from store still works.
  MemoryStore(const MemoryStore&) = default;
  MemoryStore& operator=(const MemoryStore&) = default;
  ~MemoryStore() = default;

  [[nodiscard]] std::optional<Entry> get(std::string_view key) const {
    constexpr Version never_given{~std::uint64_t{0}};
    return put_if(key, never_given, {}, {}).current;
  }

  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    const Write write{key, expected, value, ttl};
    PutResult result;
    result.version = change({key}, false, detail::Conditional{write, &result.current});
    return result;
  }

  /// For the protocol; see InPlaceStore.
  [[nodiscard]] Version exchange(const detail::HashedKey& key, detail::Exchanger exchanger,
                                 std::string_view tail) const {
    return change(key, true, exchanger, tail);
  }

  void scan(std::string_view prefix, const ScanVisitor& visit) const {
    for (Shard& shard : state_->shards) {
      // Keys first, entries one at a time: the visitor may call the store, and results may be large.
      std::vector<std::string> keys;
      shard.with_table([&](const Table& table) {
        table.for_each([&](const detail::memory::Node& node) {
          if (node.key().starts_with(prefix)) keys.emplace_back(node.key());
        });
      });
      for (const std::string& key : keys) {
        if (const auto entry = get(key); entry && !visit(key, *entry)) return;
      }
    }
  }

  void wait_for_change(std::string_view key, Version seen, Duration timeout) const {
    const std::uint64_t hash = hash_of(key);
    shard_of(hash).wait_for_change(static_cast<std::uint32_t>(hash), key, seen, timeout);
  }

  /// A call cannot be delayed on its way here, so nothing has to outlive its lifetime.
  static constexpr Duration grace() noexcept { return Duration::zero(); }

  [[nodiscard]] Usage usage() const {
    Usage usage;
    for (Shard& shard : state_->shards) {
      shard.with_table([&](const Table& table) {
        usage.records += table.count();
        usage.bytes += table.bytes();
      });
    }
    return usage;
  }

 private:
  using Shard = detail::memory::Shard;
  using Table = detail::memory::Table;

  static constexpr std::size_t shard_count = 64;

  struct State : detail::memory::Commons {
    explicit State(const MemoryOptions& options) : Commons(options.max_bytes, options.clock) {}

    template <std::size_t... Index>
    std::array<Shard, shard_count> make_shards(std::index_sequence<Index...> /*each*/) {
      return {(static_cast<void>(Index), Shard{*this})...};
    }

    /// Clients choose keys; without a secret they could choose keys that collide.
    std::array<char, XXH3_SECRET_SIZE_MIN> secret = detail::secure_random<decltype(secret)>();
    std::array<Shard, shard_count> shards = make_shards(std::make_index_sequence<shard_count>{});
  };

  [[nodiscard]] std::uint64_t hash_of(std::string_view key) const noexcept {
    // The same call twice: knowing the size, the compiler inlines only the code for the usual keys.
    return key.size() > 16 && key.size() <= 128 ? hash_inline(key) : hash_apart(key);
  }
  [[nodiscard]] IDEM_APART std::uint64_t hash_apart(std::string_view key) const noexcept {
    return hash_inline(key);
  }
  [[nodiscard]] std::uint64_t hash_inline(std::string_view key) const noexcept {
    return XXH3_64bits_withSecret(key.data(), key.size(), state_->secret.data(), state_->secret.size());
  }
  [[nodiscard]] Shard& shard_of(std::uint64_t hash) const noexcept {
    return state_->shards[(hash >> 32) % shard_count];
  }

  template <std::invocable<const detail::EntryView*> Decide>
  Version change(const detail::HashedKey& key, bool bare, const Decide& decide,
                 std::string_view tail = {}) const {
    if (key.hash == 0) key.hash = hash_of(key.text);
    const std::uint64_t hash = key.hash;
    Version written;
    for (std::size_t tries = 0;
         !shard_of(hash).exchange(static_cast<std::uint32_t>(hash), key.text, decide, tail, bare, written);
         ++tries) {
      reclaim(hash, tries);
    }
    return written;
  }

  /// Frees what has expired in one more shard, or gives up.
  IDEM_COLD void reclaim(std::uint64_t hash, std::size_t tries) const {
    if (tries == shard_count) {
      throw StoreFull(
          fmt::format("idem: the store is full: MemoryStore's max_bytes is {}", state_->budget.limit()));
    }
    state_->shards[(hash + tries) % shard_count].with_table(
        [&](Table& table) { table.reclaim(state_->now()); });
  }

  std::shared_ptr<State> state_;
};

}  // namespace idem
