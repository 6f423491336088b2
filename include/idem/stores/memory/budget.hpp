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
  bool charge(Budget& budget, std::size_t bytes, bool for_new_key) noexcept {
    if (bytes > credit_) {
      const std::size_t loan = bytes - credit_ + budget.chunk();
      if (!budget.borrow(loan, for_new_key)) return false;
      credit_ += loan;
    }
    credit_ -= bytes;
    used_ += bytes;
    return true;
  }

  void refund(Budget& budget, std::size_t bytes) noexcept {
    used_ -= bytes;
    credit_ += bytes;
    if (credit_ > 2 * budget.chunk()) keep_only(budget, budget.chunk());
  }

  void keep_only(Budget& budget, std::size_t credit) noexcept {
    if (credit_ <= credit) return;
    budget.repay(credit_ - credit);
    credit_ = credit;
  }

  [[nodiscard]] std::size_t used() const noexcept { return used_; }

 private:
  std::size_t credit_ = 0;
  std::size_t used_ = 0;
};

}  // namespace idem::detail::memory
