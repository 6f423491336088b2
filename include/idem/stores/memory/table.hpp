#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/stores/memory/budget.hpp>
#include <idem/stores/memory/node.hpp>

namespace idem::detail::memory {

/// One shard's entries, in an open-addressed table with linear probing. Times count from the store's start.
/// Not thread-safe.
class Table {
 public:
  /// The entry under `key`, even if it has expired.
  [[nodiscard]] const Node* find(std::uint32_t hash, std::string_view key) const noexcept {
    return slots_.empty() ? nullptr : slots_[probe(hash, key)].node.get();
  }

  /// Adds or replaces an entry. False, with no live entry changed, if the budget has no room.
  bool put(Budget& budget, std::uint32_t hash, std::string_view key, std::string_view value, Version version,
           Duration now, Duration expires, bool is_new) {
    if (now >= earliest_expiry_) sweep(budget, now, slots_per_write);
    if (is_new && (count_ + 1) * 5 > slots_.size() * 4 && !resize(budget, now)) [[unlikely]]
      return false;

    Slot& slot = slots_[probe(hash, key)];
    Node::Owner node = Node::make(key, value);
    const std::size_t before = slot.node ? slot.node->footprint() : 0;
    const std::size_t after = node->footprint();
    if (after <= before) {
      account_.refund(budget, before - after);
    } else if (!account_.charge(budget, after - before, is_new)) {
      return false;
    }
    if (!slot.node) ++count_;
    node->version = version;
    node->written = now;
    node->expires = expires;
    slot = {hash, tick_of(expires), std::move(node)};
    note_expiry(expires);
    return true;
  }

  void erase(Budget& budget, std::uint32_t hash, std::string_view key) noexcept {
    if (find(hash, key) != nullptr) remove(budget, probe(hash, key));
  }

  /// Gives the budget back all that no live entry needs.
  void reclaim(Budget& budget, Duration now) {
    if (now >= earliest_expiry_) sweep_all(budget, now);
    if (count_ == 0) {
      account_.refund(budget, slots_.size() * sizeof(Slot));
      slots_ = std::vector<Slot>{};
      cursor_ = 0;
    }
    account_.keep_only(budget, 0);
  }

  template <std::invocable<const Node&> Visit>
  void for_each(const Visit& visit) const {
    for (const Slot& slot : slots_) {
      if (slot.node) visit(*slot.node);
    }
  }

  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return account_.used(); }

 private:
  /// Probing, growing and sweeping read only slots; a node is touched once it is likely to be the one.
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t expiry_tick = 0;
    Node::Owner node;
  };

  static constexpr std::size_t fewest_slots = 4;
  /// Sweeping must outpace inserting, or expired entries would pile up.
  static constexpr std::size_t slots_per_write = 8;
  /// A tick is about a second.
  static constexpr int tick_shift = 20;

  static std::uint32_t tick_of(Duration time) noexcept {
    return static_cast<std::uint32_t>(
        std::clamp<Duration::rep>(time.count() >> tick_shift, 0, std::numeric_limits<std::uint32_t>::max()));
  }

  [[nodiscard]] std::size_t home(std::uint32_t hash) const noexcept {
    return static_cast<std::size_t>((std::uint64_t{hash} * slots_.size()) >> 32);
  }
  [[nodiscard]] std::size_t after(std::size_t index) const noexcept {
    return index + 1 == slots_.size() ? 0 : index + 1;
  }

  /// The slot that holds `key`, or the free one where it would go.
  [[nodiscard]] std::size_t probe(std::uint32_t hash, std::string_view key) const noexcept {
    std::size_t index = home(hash);
    while (slots_[index].node && (slots_[index].hash != hash || slots_[index].node->key() != key))
      index = after(index);
    return index;
  }

  void note_expiry(Duration expires) noexcept {
    earliest_expiry_ = std::min(earliest_expiry_, expires);
    earliest_this_lap_ = std::min(earliest_this_lap_, expires);
  }

  /// Frees a slot and shifts its followers back, so that probes need no deletion marks.
  void remove(Budget& budget, std::size_t hole) noexcept {
    account_.refund(budget, slots_[hole].node->footprint());
    slots_[hole].node.reset();
    --count_;
    for (std::size_t index = after(hole); slots_[index].node; index = after(index)) {
      const std::size_t wanted = home(slots_[index].hash);
      const bool stays = hole < index ? hole < wanted && wanted <= index : hole < wanted || wanted <= index;
      if (stays) continue;
      // The sweep would miss an entry that moves behind its cursor.
      if (hole < cursor_ && index >= cursor_) note_expiry(slots_[index].node->expires);
      slots_[hole] = std::move(slots_[index]);
      hole = index;
    }
  }

  /// Moves the cursor over some slots and frees what has expired there.
  void sweep(Budget& budget, Duration now, std::size_t steps) {
    const std::uint32_t tick = tick_of(now);
    for (; steps > 0 && cursor_ < slots_.size(); --steps) {
      if (const Slot& slot = slots_[cursor_]; slot.node) {
        const Duration expires = slot.expiry_tick > tick
                                     ? Duration{Duration::rep{slot.expiry_tick} << tick_shift}
                                     : slot.node->expires;
        if (expires <= now) {
          remove(budget, cursor_);
          continue;
        }
        earliest_this_lap_ = std::min(earliest_this_lap_, expires);
      }
      ++cursor_;
    }
    if (cursor_ < slots_.size()) return;
    cursor_ = 0;
    earliest_expiry_ = std::exchange(earliest_this_lap_, forever);
    if (count_ * 8 < slots_.size() && slots_.size() > 64) rehash(budget, 2 * count_ + fewest_slots);
  }

  void sweep_all(Budget& budget, Duration now) {
    cursor_ = 0;
    earliest_this_lap_ = forever;
    sweep(budget, now, std::numeric_limits<std::size_t>::max());
  }

  bool resize(Budget& budget, Duration now) {
    if (now >= earliest_expiry_) sweep_all(budget, now);
    return (count_ + 1) * 5 < slots_.size() * 3 || rehash(budget, 2 * count_ + fewest_slots);
  }

  bool rehash(Budget& budget, std::size_t size) {
    const std::size_t added = (size - std::min(size, slots_.size())) * sizeof(Slot);
    if (!account_.charge(budget, added, true)) return false;
    std::vector<Slot> other;
    try {
      other.resize(size);
    } catch (...) {
      account_.refund(budget, added);
      throw;
    }
    account_.refund(budget, (slots_.size() - std::min(size, slots_.size())) * sizeof(Slot));
    slots_.swap(other);
    for (Slot& slot : other) {
      if (!slot.node) continue;
      std::size_t index = home(slot.hash);
      while (slots_[index].node) index = after(index);
      slots_[index] = std::move(slot);
    }
    cursor_ = 0;
    return true;
  }

  std::vector<Slot> slots_;
  std::size_t count_ = 0;
  /// No entry expires before this, so a table of long-lived entries is never swept.
  Duration earliest_expiry_ = forever;
  Duration earliest_this_lap_ = forever;
  std::size_t cursor_ = 0;
  Account account_;
};

}  // namespace idem::detail::memory
