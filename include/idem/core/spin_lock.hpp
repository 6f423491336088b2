#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <thread>

#include <idem/core/hints.hpp>

namespace idem::detail {

/// Waits for another thread to finish a few dozen instructions.
template <std::predicate Done>
void wait_briefly_until(const Done& done) noexcept {
  constexpr unsigned spins = 512;
  constexpr unsigned yields = 16;
  for (unsigned tries = 0; !done(); ++tries) {
    // Yielding alone would never let a holder of lower priority run.
    if (tries > spins + yields) {
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    } else if (tries > spins) {
      std::this_thread::yield();
    }
  }
}

/// A lock for sections of a few dozen instructions: one atomic exchange where a mutex takes two.
class SpinLock {
 public:
  void lock() noexcept {
    if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      lock_contended();
  }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  IDEM_COLD void lock_contended() noexcept {
    wait_briefly_until([&] {
      return !locked_.load(std::memory_order_relaxed) && !locked_.exchange(true, std::memory_order_acquire);
    });
  }

  std::atomic<bool> locked_{false};
};

}  // namespace idem::detail
