#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>

#include <idem/core/gamble.hpp>
#include <idem/stores/sql/patience.hpp>

namespace idem::detail::sql {

/// A semaphore that serves in order of arrival, so that threads in tight loops cannot starve a caller.
class Turnstile {
 public:
  explicit Turnstile(std::size_t places) : free_(places) {}

  /// False if no place came by `give_up()`, a time that may move on meanwhile.
  template <std::invocable GiveUp>
  [[nodiscard]] bool enter(const GiveUp& give_up, bool jump_queue = false) {
    std::unique_lock lock{mutex_};
    if (free_ > 0) {
      --free_;
      return true;
    }
    Waiter self;
    queue_.insert(jump_queue ? queue_.begin() : queue_.end(), &self);
    if (queue_.size() == 1) {
      // Waking a thread takes longer than many a turn does.
      thread_local Gamble short_turns;
      lock.unlock();
      if (short_turns.spin_until(std::chrono::microseconds{30}, [&] { return self.admitted.load(); }))
        return true;
      lock.lock();
    }
    while (!self.admitted && steady_now() < give_up()) self.wake.wait_until(lock, give_up());
    if (!self.admitted) std::erase(queue_, &self);
    return self.admitted;
  }

  /// Takes a place only if one is free.
  [[nodiscard]] bool try_enter() noexcept {
    const std::lock_guard lock{mutex_};
    if (free_ == 0) return false;
    --free_;
    return true;
  }

  /// Gives the caller's place to the next in line. If nobody waits, the caller keeps it.
  [[nodiscard]] bool hand_over() noexcept {
    const std::lock_guard lock{mutex_};
    return admit_next();
  }

  void leave() noexcept {
    const std::lock_guard lock{mutex_};
    if (!admit_next()) ++free_;
  }

  [[nodiscard]] std::size_t free_places() noexcept {
    const std::lock_guard lock{mutex_};
    return free_;
  }

  [[nodiscard]] std::size_t waiting() noexcept {
    const std::lock_guard lock{mutex_};
    return queue_.size();
  }

 private:
  struct Waiter {
    std::condition_variable wake;
    std::atomic<bool> admitted{false};
  };

  bool admit_next() noexcept {
    if (queue_.empty()) return false;
    Waiter& next = *queue_.front();
    queue_.pop_front();
    next.wake.notify_one();
    // Last, as a waiter that is spinning may be gone the moment after.
    next.admitted = true;
    return true;
  }

  std::mutex mutex_;
  std::deque<Waiter*> queue_;
  std::size_t free_;
};

}  // namespace idem::detail::sql
