#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <new>
#include <string_view>
#include <utility>

#include <idem/core/hints.hpp>
#include <idem/stores/memory/budget.hpp>
#include <idem/stores/memory/index.hpp>
#include <idem/stores/memory/pool.hpp>

namespace idem::detail::memory {

/// One shard's entries: their memory, and their expiry. Times count from the store's start. Not thread-safe.
class Table {
 public:
  Table(Budget& budget, Pool& pool) : account_(budget), pool_(pool) {}
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() {
    index_.for_each([&](Node& node) { pool_.free(&node, node.footprint()); });
  }

  /// The node may have expired. The position is good until the table next changes.
  [[nodiscard]] Index::Position find(std::uint32_t hash, const Sought auto& key) noexcept {
    return index_.find(hash, key);
  }

  /// Adds or replaces an entry. False, with no live entry changed, if the budget has no room.
  bool put(const Index::Position& at, const Node& header, std::string_view key, std::string_view value,
           std::string_view tail, bool is_new) {
    if (at.node == nullptr && count_ >= index_.size() * most_per_bucket && !make_room(header.written))
        [[unlikely]]
      return false;
    const std::size_t before = at.node != nullptr ? at.node->footprint() : 0;
    const std::size_t after = header.footprint();
    if (!account_.reserve(before, after, is_new)) [[unlikely]]
      return false;
    Node& node = *new (pool_.exchange(at.node, before, after)) Node{header};
    account_.book(before, after);
    copy_bytes(copy_bytes(copy_bytes(node.bytes(), key), value), tail);
    if (at.node != nullptr) {
      index_.replace(at, node);
    } else {
      index_.add(node);
      ++count_;
    }
    // Unlike std::min, these leave a cache line that other cores are reading unwritten.
    if (header.expires < earliest_expiry_) earliest_expiry_ = header.expires;
    if (header.expires < earliest_this_lap_) earliest_this_lap_ = header.expires;
    if (header.written >= earliest_expiry_) sweep(header.written, buckets_per_write);
    return true;
  }

  void erase(const Index::Position& at) noexcept {
    if (at.node == nullptr) return;
    index_.remove(at);
    --count_;
    account_.book(at.node->footprint(), 0);
    pool_.free(at.node, at.node->footprint());
  }

  /// Gives the budget back all that no live entry needs.
  void reclaim(Duration now) noexcept {
    sweep_all(now);
    account_.repay_credit();
  }

  template <std::invocable<const Node&> Visit>
  void for_each(const Visit& visit) const {
    index_.for_each(visit);
  }

  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return account_.used(); }

 private:
  /// These are not counted against the budget.
  static constexpr std::size_t fewest_buckets = 4;
  static constexpr std::size_t most_per_bucket = 4;
  /// Sweeping must outpace inserting, or expired entries would pile up.
  static constexpr std::size_t buckets_per_write = 1;

  /// A lap has to meet every entry that is older than itself.
  void start_lap() noexcept {
    cursor_ = 0;
    index_.admit_waiting();
  }

  /// Moves the cursor over some buckets and frees what has expired there.
  IDEM_APART void sweep(Duration now, std::size_t buckets) noexcept {
    const std::size_t end = std::min(cursor_ + buckets, index_.size());
    for (; cursor_ < end; ++cursor_)
      earliest_this_lap_ = std::min(earliest_this_lap_, sweep(index_[cursor_], now));
    if (cursor_ < index_.size()) return;
    start_lap();
    earliest_expiry_ = std::exchange(earliest_this_lap_, forever);
    try {
      if (fitting_size() * 4 <= index_.size()) rehash();
    } catch (const std::bad_alloc&) {
      // The larger index serves as well.
    }
  }

  /// Gives a time before which nothing that is left expires.
  Duration sweep(Index::Bucket& bucket, Duration now) noexcept {
    if (bucket.earliest_tick > Index::tick_of(now))
      return Duration{Duration::rep{bucket.earliest_tick} << Index::tick_shift};
    Duration earliest = forever;
    bucket.for_each([&](std::size_t slot) {
      if (Node* const node = bucket.nodes[slot]; node->expires <= now) {
        erase({node, &bucket, slot});
      } else {
        earliest = std::min(earliest, node->expires);
      }
    });
    bucket.earliest_tick = Index::tick_of(earliest);
    return earliest;
  }

  void sweep_all(Duration now) noexcept {
    if (now < earliest_expiry_) return;
    start_lap();
    earliest_this_lap_ = forever;
    sweep(now, index_.size());
  }

  IDEM_APART bool make_room(Duration now) {
    sweep_all(now);
    return count_ < index_.size() * (most_per_bucket - 1) || rehash();
  }

  /// A small index grows in long strides, where rehashing costs more than the buckets do.
  [[nodiscard]] std::size_t fitting_size() const noexcept {
    return std::max(fewest_buckets, count_ < 1024 ? count_ : count_ / 2);
  }

  IDEM_APART bool rehash() {
    const std::size_t before = (index_.size() - fewest_buckets) * Index::bytes_per_bucket;
    const std::size_t after = (fitting_size() - fewest_buckets) * Index::bytes_per_bucket;
    // Asked first, or a full store would build a large index for every write that it refuses.
    if (!account_.reserve(before, after, true)) return false;
    Index other{fitting_size()};
    account_.book(before, after);
    index_.for_each([&](Node& node) { other.add(node); });
    index_ = std::move(other);
    start_lap();
    return true;
  }

  // What every write changes shares a cache line with the shard's lock, so only that line moves from core to
  // core. It ends within the index.
  std::size_t count_ = 0;
  Account account_;
  Index index_{fewest_buckets};
  /// No entry expires before this, so a table of long-lived entries is never swept.
  Duration earliest_expiry_ = forever;
  Duration earliest_this_lap_ = forever;
  std::size_t cursor_ = 0;
  Pool& pool_;
};

}  // namespace idem::detail::memory
