#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/core/hints.hpp>
#include <idem/stores/memory/node.hpp>

namespace idem::detail::memory {

/// Finds nodes by key. A lookup reads one cache line, and tests its six slots without a branch for each.
/// It owns no node, and its user keeps it from filling up.
///
/// In an index that has outgrown the cache, that line takes as long to arrive as the rest of a call. So a
/// new key does without it: a summary of the bucket shows the key to be absent, and its node waits outside
/// until the next one comes, by when the line has arrived.
class Index {
 public:
  static constexpr std::size_t slots_per_bucket = 6;

  struct alignas(64) Bucket {
    /// Calls `visit(slot)` for each slot in use. `visit` may empty that slot.
    template <std::invocable<std::size_t> Visit>
    void for_each(const Visit& visit) const {
      for (std::uint64_t used = tags & high_bits; used != 0; used &= used - 1) visit(first_slot(used));
    }

    /// A byte for each slot: zero if it is free, else a high bit and seven bits of its key's hash.
    std::uint64_t tags = 0;
    /// How many entries found this bucket full and lie further on.
    std::uint32_t overflow = 0;
    /// No entry here expires in an earlier tick, so a sweep seldom has to touch a node that is still live.
    std::uint32_t earliest_tick = std::numeric_limits<std::uint32_t>::max();
    std::array<Node*, slots_per_bucket> nodes{};
  };

  /// Where a key's node is, if it has one.
  struct Position {
    Node* node = nullptr;
    /// Null for the node that waits outside.
    Bucket* bucket = nullptr;
    std::size_t slot = 0;
  };

  /// A tick is about a second.
  static constexpr int tick_shift = 20;
  static std::uint32_t tick_of(Duration time) noexcept {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(
        static_cast<std::uint64_t>(time.count()) >> tick_shift, std::numeric_limits<std::uint32_t>::max()));
  }

  static constexpr std::size_t bytes_per_bucket = sizeof(Bucket) + sizeof(std::uint16_t);

  explicit Index(std::size_t buckets)
      : size_(buckets), buckets_(buckets), summaries_(is_large() ? buckets : 0) {}

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Bucket& operator[](std::size_t index) noexcept { return buckets_[index]; }

  [[nodiscard]] Position find(std::uint32_t hash, const Sought auto& key) noexcept {
    if (is_large()) {
      IDEM_PREFETCH(&buckets_[home(hash)]);
      if (waiting_hash_ == hash && waiting_ != nullptr && waiting_->has_key(key)) return {waiting_};
      // The waiting node's bucket may have been fetched by another core.
      IDEM_PREFETCH(&buckets_[home(waiting_hash_)]);
      if ((summary_of(tag_of(hash)) & ~unsigned{summaries_[home(hash)]}) != 0) return {};
    }
    const std::uint64_t wanted = tag_of(hash) * low_bits;
    // After many removals every bucket may count an overflow, so the walk needs an end of its own.
    for (std::size_t index = home(hash), left = size_;; index = after(index)) {
      Bucket& bucket = buckets_[index];
      const std::uint64_t differences = bucket.tags ^ wanted;
      for (std::uint64_t hits = (differences - low_bits) & ~differences & high_bits; hits != 0;
           hits &= hits - 1) {
        Node* const node = bucket.nodes[first_slot(hits)];
        node->prefetch();
        if (node->hash == hash && node->has_key(key)) [[likely]]
          return {node, &bucket, first_slot(hits)};
      }
      if (bucket.overflow == 0 || --left == 0) [[likely]]
        return {};
    }
  }

  void add(Node& node) noexcept {
    if (!is_large()) return place(node, node.hash, tick_of(node.expires));
    admit_waiting();
    waiting_ = &node;
    waiting_hash_ = node.hash;
    waiting_tick_ = tick_of(node.expires);
  }

  /// After this, every node is in a bucket.
  void admit_waiting() noexcept {
    if (waiting_ != nullptr) place(*std::exchange(waiting_, nullptr), waiting_hash_, waiting_tick_);
  }

  void replace(const Position& at, Node& node) noexcept {
    if (at.bucket == nullptr) {
      waiting_ = &node;
      waiting_tick_ = tick_of(node.expires);
    } else {
      fill(*at.bucket, at.slot, node, tick_of(node.expires));
    }
  }

  void remove(const Position& at) noexcept {
    if (at.bucket == nullptr) {
      waiting_ = nullptr;
      return;
    }
    at.bucket->tags &= ~(std::uint64_t{0xff} << (8 * at.slot));
    std::size_t index = home(at.node->hash);
    for (; &buckets_[index] != at.bucket; index = after(index)) {
      --buckets_[index].overflow;
      summarize(index);
    }
    summarize(index);
  }

  /// Nodes lie all over the heap, so they are fetched some buckets ahead of their turn.
  template <std::invocable<Node&> Visit>
  void for_each(const Visit& visit) const {
    constexpr std::size_t ahead = 8;
    if (waiting_ != nullptr) visit(*waiting_);
    for (std::size_t index = 0; index < size_; ++index) {
      for (const Node* const node : buckets_[std::min(index + ahead, size_ - 1)].nodes) IDEM_PREFETCH(node);
      const Bucket& bucket = buckets_[index];
      bucket.for_each([&](std::size_t slot) { visit(*bucket.nodes[slot]); });
    }
  }

 private:
  static constexpr std::uint64_t low_bits = 0x0101'0101'0101;
  static constexpr std::uint64_t high_bits = low_bits << 7;

  static std::uint64_t tag_of(std::uint32_t hash) noexcept { return (hash & 0x7f) | 0x80; }
  static std::size_t first_slot(std::uint64_t bits) noexcept {
    return static_cast<std::size_t>(std::countr_zero(bits)) / 8;
  }

  /// Two of sixteen bits.
  static unsigned summary_of(std::uint64_t tag) noexcept { return 1U << (tag & 15) | 1U << (tag >> 3 & 15); }
  /// The summary of a bucket that has overflowed.
  static constexpr std::uint16_t anything = 0xffff;

  static void fill(Bucket& bucket, std::size_t slot, Node& node, std::uint32_t tick) noexcept {
    bucket.nodes[slot] = &node;
    bucket.earliest_tick = std::min(bucket.earliest_tick, tick);
  }

  void place(Node& node, std::uint32_t hash, std::uint32_t tick) noexcept {
    std::size_t index = home(hash);
    for (; (~buckets_[index].tags & high_bits) == 0; index = after(index)) {
      ++buckets_[index].overflow;
      add_to_summary(index, anything);
    }
    Bucket& bucket = buckets_[index];
    const std::size_t slot = first_slot(~bucket.tags & high_bits);
    bucket.tags |= tag_of(hash) << (8 * slot);
    add_to_summary(index, summary_of(tag_of(hash)));
    fill(bucket, slot, node, tick);
  }

  void add_to_summary(std::size_t index, unsigned bits) noexcept {
    if (is_large()) summaries_[index] |= static_cast<std::uint16_t>(bits);
  }

  void summarize(std::size_t index) noexcept {
    if (!is_large()) return;
    const Bucket& bucket = buckets_[index];
    summaries_[index] = bucket.overflow != 0 ? anything : 0;
    bucket.for_each([&](std::size_t slot) { add_to_summary(index, summary_of(bucket.tags >> (8 * slot))); });
  }

  /// All of a store's indexes then take 2 MiB.
  [[nodiscard]] bool is_large() const noexcept { return size_ >= 512; }
  [[nodiscard]] std::size_t home(std::uint32_t hash) const noexcept {
    return static_cast<std::size_t>((std::uint64_t{hash} * size_) >> 32);
  }
  [[nodiscard]] std::size_t after(std::size_t index) const noexcept {
    return index + 1 == size_ ? 0 : index + 1;
  }

  // Only in a large index. These come first, to share a cache line with the rest of what each write changes.
  Node* waiting_ = nullptr;
  /// Copies, as the node may lie in another core's cache.
  std::uint32_t waiting_hash_ = 0;
  std::uint32_t waiting_tick_ = 0;

  std::size_t size_;
  std::vector<Bucket> buckets_;
  /// Only in a large index.
  std::vector<std::uint16_t> summaries_;
};

}  // namespace idem::detail::memory
