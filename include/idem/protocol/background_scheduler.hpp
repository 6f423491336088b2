#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <idem/core/process.hpp>
#include <idem/protocol/renewal.hpp>
#include <idem/protocol/scheduler.hpp>

namespace idem::detail {

/// The process's scheduler. One thread watches every lease. While a policy has renewals to send, a
/// short-lived thread sends them, so that one slow store holds up neither the watch nor the other stores.
class BackgroundScheduler final : public Scheduler {
 public:
  /// Starts the thread on first use. Never destroyed, as static policies may outlive any other static.
  static BackgroundScheduler& instance() {
    BackgroundScheduler* const existing = current().load(std::memory_order_acquire);
    return existing != nullptr ? *existing : create();
  }

  /// Null until something has taken a lease in this process.
  static BackgroundScheduler* existing() noexcept { return current().load(std::memory_order_acquire); }

  [[nodiscard]] Duration now() const noexcept override { return monotonic_now(); }
  void sleep_for(Duration span) override { std::this_thread::sleep_for(span); }

 private:
  using Batch = std::vector<std::shared_ptr<Renewal>>;

  /// The renewals that one sending thread has yet to send.
  struct Lane {
    const Channel* channel;
    Batch queue;
  };

  static constexpr std::size_t batch_size = 500;

  static std::atomic<BackgroundScheduler*>& current() noexcept {
    static std::atomic<BackgroundScheduler*> scheduler{nullptr};
    return scheduler;
  }
  static std::mutex& creation_mutex() noexcept {
    static std::mutex mutex;
    return mutex;
  }

  IDEM_COLD static BackgroundScheduler& create() {
    [[maybe_unused]] static const bool hooked =
        (on_fork(before_fork, after_fork_in_parent, after_fork_in_child), std::atexit(at_exit) == 0);
    const std::lock_guard lock{creation_mutex()};
    if (existing() == nullptr) {
      auto scheduler = std::make_unique<BackgroundScheduler>();
      std::thread{[watcher = scheduler.get()] { watcher->watch_leases(); }}.detach();
      current() = scheduler.release();
    }
    return *existing();
  }

  /// Waits until no thread of ours is inside a store or a hook: their locks would stay taken in a forked
  /// child.
  static void pause_current() {
    BackgroundScheduler* const scheduler = existing();
    if (scheduler == nullptr) return;
    std::unique_lock lock{scheduler->mutex_};
    scheduler->paused_ = true;
    scheduler->changed_.wait(lock, [&] { return scheduler->working_ <= (in_background() ? 1 : 0); });
  }

  static void resume_current() {
    BackgroundScheduler* const scheduler = existing();
    if (scheduler == nullptr) return;
    const std::lock_guard lock{scheduler->mutex_};
    scheduler->paused_ = false;
    scheduler->changed_.notify_all();
  }

  /// The exiting thread will never finish its claims, and their stores are about to go. Other threads may be
  /// in a pool that a static destructor has yet to drain, so their leases go on.
  static void at_exit() {
    pause_current();
    if (BackgroundScheduler* const scheduler = existing()) scheduler->end_own_leases();
    resume_current();
  }

  static void before_fork() {
    creation_mutex().lock();
    pause_current();
  }
  static void after_fork_in_parent() {
    resume_current();
    creation_mutex().unlock();
  }
  /// The child has neither the threads nor the claims; its first lease starts a scheduler of its own.
  static void after_fork_in_child() {
    // Kept reachable, for the sake of leak checkers.
    [[maybe_unused]] static std::atomic<BackgroundScheduler*> inherited;
    inherited = current().exchange(nullptr);
    creation_mutex().unlock();
  }

  /// A stop callback or a hook may itself fork or exit.
  static bool in_background() noexcept { return renewing_leases; }

  void wake() noexcept override {
    const std::lock_guard lock{mutex_};
    changed_.notify_all();
  }

  void dispatch(const std::shared_ptr<Renewal>& renewal) override {
    const std::lock_guard lock{mutex_};
    const Channel* const channel = &renewal->channel();
    if (const auto lane = find_lane(channel); lane != lanes_.end()) return lane->queue.push_back(renewal);
    lanes_.push_back({channel, {renewal}});
    try {
      std::thread{[this, channel] { send_renewals(channel); }}.detach();
    } catch (...) {
      lanes_.pop_back();
      throw;
    }
  }

  std::vector<Lane>::iterator find_lane(const Channel* channel) noexcept {
    return std::find_if(lanes_.begin(), lanes_.end(),
                        [&](const Lane& lane) { return lane.channel == channel; });
  }

  template <std::invocable Work>
  void work_unlocked(std::unique_lock<std::mutex>& lock, const Work& work) {
    changed_.wait(lock, [&] { return !paused_; });
    ++working_;
    lock.unlock();
    work();
    lock.lock();
    --working_;
    if (paused_) changed_.notify_all();
  }

  [[noreturn]] void watch_leases() {
    using namespace std::chrono_literals;
    renewing_leases = true;
    std::unique_lock lock{mutex_};
    for (;;) {
      if (const Duration due = next_tick(), time = now(); due > time) {
        // At least a millisecond, because the clock moves in steps.
        changed_.wait_for(lock, std::clamp<Duration>(due - time, 1ms, 1h));
      } else {
        work_unlocked(lock, [&] { tick(); });
      }
    }
  }

  void send_renewals(const Channel* channel) {
    renewing_leases = true;
    std::unique_lock lock{mutex_};
    while (!find_lane(channel)->queue.empty()) {
      const Batch queue = std::exchange(find_lane(channel)->queue, {});
      for (std::size_t sent = 0; sent < queue.size(); sent += batch_size) {
        work_unlocked(
            lock, [&] { Renewal::send({&queue[sent], std::min(batch_size, queue.size() - sent)}, now()); });
      }
    }
    lanes_.erase(find_lane(channel));
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Lane> lanes_;
  int working_ = 0;
  bool paused_ = false;
};

}  // namespace idem::detail
