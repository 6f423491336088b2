#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <idem/core/nonce.hpp>
#include <idem/core/time.hpp>
#include <idem/protocol/lease.hpp>
#include <idem/protocol/renewal.hpp>

namespace idem {

/// A caller's side of time: its monotonic clock, its pauses, and when its leases are renewed. Policies use
/// one with a background thread unless their options name another, such as `testing::ManualScheduler`.
class Scheduler : public Clock {
 public:
  /// Pauses the caller.
  virtual void sleep_for(Duration span) = 0;

  /// Starts a lease and sees to its renewal.
  void watch(detail::Lease& lease, const std::shared_ptr<detail::Channel>& channel,
             const detail::LeaseTerms& terms) {
    lease.start(inboxes_[(detail::thread_state.last_nonce.thread >> 1) % inboxes_.size()], channel, terms);
    const Duration due = detail::LeaseTerms::renew_at(terms.start, terms.length);
    // `tick` resets this before it empties the inboxes, so it either finds the lease or is woken again.
    if (due < next_tick_.load(std::memory_order_relaxed)) [[unlikely]]
      tick_by(due);
  }

  /// Returns once nothing in the background uses the channel, or ever will.
  void retire(detail::Channel& channel) noexcept {
    try {
      // A handler that calls exit() leaves its lease in an inbox, pointing at the policy that is going away.
      adopt_leases();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next tick adopts the rest
    }
    channel.close();
    while (channel.in_use()) sleep_for(std::chrono::milliseconds{1});
  }

 protected:
  /// Says that `next_tick` has moved closer.
  virtual void wake() noexcept = 0;
  /// Sees that `Renewal::send` is called on `renewal`, without waiting for the store.
  virtual void dispatch(const std::shared_ptr<detail::Renewal>& renewal) = 0;

  /// Stops renewing the leases that this thread took, and asks whoever has them to stop.
  void end_own_leases() {
    adopt_leases();
    std::unique_lock lock{mutex_};
    std::vector<std::shared_ptr<detail::Renewal>> all = adopted_;
    for (const Appointment& appointment : agenda_) all.push_back(appointment.renewal);
    lock.unlock();
    for (const auto& renewal : all) {
      if (renewal->owner().thread != detail::thread_state.last_nonce.thread) continue;
      renewal->lose("the process is exiting");
      renewal->end();
    }
  }

  /// When `tick` is due.
  [[nodiscard]] Duration next_tick() const noexcept { return next_tick_; }

  /// Checks the leases that are due. It never waits for a store, so a frozen one cannot delay a stop request.
  void tick() noexcept {
    next_tick_ = forever;
    const Duration time = now();
    try {
      adopt_leases();
      while (const auto renewal = pop_due(time)) check(renewal, time);
    } catch (const std::exception&) {
      tick_by(time + std::chrono::milliseconds{10});
    }
  }

 private:
  struct Appointment {
    Duration time;
    std::shared_ptr<detail::Renewal> renewal;
    /// Reversed, to keep the earliest on top of the heap.
    bool operator<(const Appointment& other) const noexcept { return time > other.time; }
  };

  IDEM_APART void tick_by(Duration time) noexcept {
    for (Duration planned = next_tick_; time < planned;) {
      if (next_tick_.compare_exchange_weak(planned, time)) return wake();
    }
  }

  void adopt_leases() {
    const std::lock_guard lock{mutex_};
    for (auto& inbox : inboxes_) inbox.adopt(adopted_);
  }

  /// Gives a renewal that is due, having booked its next check; or none, having planned the next tick.
  std::shared_ptr<detail::Renewal> pop_due(Duration time) {
    const std::lock_guard lock{mutex_};
    for (; !adopted_.empty(); adopted_.pop_back()) {
      agenda_.push_back({time, adopted_.back()});
      std::push_heap(agenda_.begin(), agenda_.end());
    }
    while (!agenda_.empty() && agenda_.front().time <= time) {
      std::pop_heap(agenda_.begin(), agenda_.end());
      if (auto renewal = agenda_.back().renewal; !renewal->ended()) {
        agenda_.back().time = renewal->next_check(time);
        std::push_heap(agenda_.begin(), agenda_.end());
        return renewal;
      }
      agenda_.pop_back();
    }
    if (!agenda_.empty()) tick_by(agenda_.front().time);
    return nullptr;
  }

  void check(const std::shared_ptr<detail::Renewal>& renewal, Duration time) {
    if (!renewal->check(time)) return;
    try {
      dispatch(renewal);
    } catch (const std::exception&) {
      renewal->postpone();
    }
  }

  std::array<detail::Lease::Inbox, 16> inboxes_;
  std::atomic<Duration> next_tick_{forever};
  std::mutex mutex_;
  std::vector<std::shared_ptr<detail::Renewal>> adopted_;
  std::vector<Appointment> agenda_;
};

namespace detail {

/// The caller's clock, which is the system's unless the options name a scheduler.
inline Duration now_by(const Scheduler* named) noexcept {
  return named != nullptr ? named->now() : monotonic_now();
}

inline void sleep_by(Scheduler* named, Duration span) {
  named != nullptr ? named->sleep_for(span) : std::this_thread::sleep_for(span);
}

}  // namespace detail
}  // namespace idem
