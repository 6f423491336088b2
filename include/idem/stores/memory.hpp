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

#include <idem/core/key_hash.hpp>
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
    std::optional<Entry> found;
    look({{}, key}, [&](const detail::EntryView* entry) {
      if (entry != nullptr) found = entry->copy();
    });
    return found;
  }

  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    const Write write{key, expected, value, ttl};
    PutResult result;
    result.version = change({key}, false, detail::Conditional{write, &result.current});
    return result;
  }

  // These two are for the protocol; see InPlaceStore.

  template <std::invocable<const detail::EntryView*> See>
  void look(const detail::SplitKey& key, const See& see) const {
    const std::uint64_t hash = key.hash.is_under(*secret_) ? key.hash.value() : hash_anew(key);
    shard_of(hash).look(static_cast<std::uint32_t>(hash), key, see);
  }
  [[nodiscard]] Version exchange(const detail::HashedKey& key, detail::Exchanger exchanger,
                                 std::string_view tail) const {
    return change(key, true, exchanger, tail);
  }

  void scan(std::string_view prefix, const ScanVisitor& visit) const {
    for (Shard& shard : state_->shards) {
      // Keys first, entries one at a time: the visitor may call the store, and results may be large.
      std::vector<std::string> keys;
      shard.look_at_table([&](const Table& table) {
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
    const std::uint64_t hash = hash_of({key});
    shard_of(hash).wait_for_change(static_cast<std::uint32_t>(hash), key, seen, timeout);
  }

  /// A call cannot be delayed on its way here, so nothing has to outlive its lifetime.
  static constexpr Duration grace() noexcept { return Duration::zero(); }

  [[nodiscard]] Usage usage() const {
    Usage usage;
    for (Shard& shard : state_->shards) {
      shard.look_at_table([&](const Table& table) {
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

    std::array<Shard, shard_count> shards = make_shards(std::make_index_sequence<shard_count>{});
  };

  [[nodiscard]] std::uint64_t hash_of(const detail::HashedKey& key) const noexcept {
    return key.hash.under(*secret_, key.text);
  }
  [[nodiscard]] IDEM_APART std::uint64_t hash_anew(const detail::SplitKey& key) const {
    return key.prefix.empty() ? hash_of({key.rest}) : hash_of({key.joined()});
  }
  [[nodiscard]] Shard& shard_of(std::uint64_t hash) const noexcept {
    Shard* shard = &state_->shards[(hash >> 32) % shard_count];
    IDEM_KEEP_WHOLE(shard);
    return *shard;
  }

  template <std::invocable<const detail::EntryView*> Decide>
  Version change(const detail::HashedKey& key, bool bare, const Decide& decide,
                 std::string_view tail = {}) const {
    const std::uint64_t hash = hash_of(key);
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
    state_->shards[(hash + tries) % shard_count].reclaim();
  }

  std::shared_ptr<State> state_;
  const detail::KeyHash::Secret* secret_ = &detail::KeyHash::secret();
};

}  // namespace idem
