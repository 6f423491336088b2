#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace idem::detail::memory {

/// The bytes that a MemoryStore may use. Shards borrow in chunks, so that writers seldom share a counter.
class Budget {
 public:
  explicit Budget(std::size_t limit) noexcept : limit_(limit) {}

  [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
  [[nodiscard]] std::size_t chunk() const noexcept { return std::min<std::size_t>(limit_ / 4096, 16384); }

  /// New keys leave a sixteenth free, so that handlers already running can still record their results.
  bool borrow(std::size_t bytes, bool for_new_key) noexcept {
    const std::size_t ceiling = for_new_key ? limit_ - limit_ / 16 : limit_;
    std::size_t lent = lent_.load(std::memory_order_relaxed);
    do {
      if (lent > ceiling || bytes > ceiling - lent) return false;
    } while (!lent_.compare_exchange_weak(lent, lent + bytes, std::memory_order_relaxed));
    return true;
  }

  void repay(std::size_t bytes) noexcept { lent_.fetch_sub(bytes, std::memory_order_relaxed); }

 private:
  std::size_t limit_;
  std::atomic<std::size_t> lent_{0};
};

/// One shard's share of the Budget.
class Account {
 public:
  explicit Account(Budget& budget) noexcept : budget_(budget) {}

  /// Borrows for an allocation that is about to grow or shrink. False if the budget refuses.
  bool reserve(std::size_t before, std::size_t after, bool for_new_key) noexcept {
    const std::size_t used = used_ - before + after;
    if (used > borrowed_) {
      const std::size_t loan = used - borrowed_ + budget_.chunk();
      if (!budget_.borrow(loan, for_new_key)) return false;
      borrowed_ += loan;
    }
    return true;
  }

  /// Books a change. One that grows must have been reserved.
  void book(std::size_t before, std::size_t after) noexcept {
    used_ = used_ - before + after;
    if (after < before && borrowed_ - used_ > 2 * budget_.chunk()) repay_credit(budget_.chunk());
  }

  void repay_credit(std::size_t keep = 0) noexcept {
    if (borrowed_ == used_ + keep) return;
    budget_.repay(borrowed_ - used_ - keep);
    borrowed_ = used_ + keep;
  }

  [[nodiscard]] std::size_t used() const noexcept { return used_; }

 private:
  std::size_t used_ = 0;
  std::size_t borrowed_ = 0;
  Budget& budget_;
};

}  // namespace idem::detail::memory
