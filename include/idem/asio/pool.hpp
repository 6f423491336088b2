#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace idem::detail {

/// Threads for calls that block, started as they are needed. Each job belongs to a lane, and one lane gets
/// only a share of the threads, so that a store that hangs does not hold up the others.
class BlockingPool {
 public:
  using Job = std::function<void()>;
  using LaneId = const void*;
  /// What becomes of jobs that have not started when the pool closes.
  enum class Backlog { run, drop };

  static constexpr std::size_t threads_per_lane = 32;
  static constexpr std::size_t most_threads = 4 * threads_per_lane;

  explicit BlockingPool(Backlog backlog) noexcept : backlog_(backlog) {}
  BlockingPool(const BlockingPool&) = delete;
  BlockingPool& operator=(const BlockingPool&) = delete;
  ~BlockingPool() { close(); }

  /// `job` must not throw. Once the pool is closed, it is part of the backlog, and run or dropped here.
  void post(LaneId id, Job job) {
    std::unique_lock lock{mutex_};
    if (closed_) {
      lock.unlock();
      return run(std::move(job), true);
    }
    Lane& lane = lanes_[id];
    if (lane.admitted == threads_per_lane) return lane.waiting.push_back(std::move(job));
    if (ready_.size() >= threads_.size() - busy_) add_thread();
    ready_.emplace_back(id, std::move(job));
    ++lane.admitted;
    lock.unlock();
    wake_.notify_one();
  }

  /// Returns once no job is left.
  void close() noexcept {
    {
      const std::lock_guard lock{mutex_};
      closed_ = true;
    }
    wake_.notify_all();
    for (std::thread& thread : threads_) {
      if (thread.joinable()) thread.join();
    }
  }

 private:
  struct Lane {
    /// Jobs that are ready or running.
    std::size_t admitted = 0;
    std::deque<Job> waiting;
  };

  void add_thread() {
    try {
      if (threads_.size() < most_threads) threads_.emplace_back([this] { work(); });
    } catch (const std::system_error&) {
      if (threads_.empty()) throw;
    }
  }

  /// Takes the job over, so that what it holds is released before the lock is taken again.
  void run(Job&& job, bool closed) const {
    const Job owned = std::exchange(job, nullptr);
    if (!closed || backlog_ == Backlog::run) owned();
  }

  void work() {
    for (std::unique_lock lock{mutex_};;) {
      wake_.wait(lock, [this] { return closed_ || !ready_.empty(); });
      if (ready_.empty()) return;
      auto [id, job] = std::move(ready_.front());
      ready_.pop_front();
      const bool closed = closed_;
      ++busy_;
      lock.unlock();
      run(std::move(job), closed);
      lock.lock();
      --busy_;
      admit_next(id);
    }
  }

  void admit_next(LaneId id) {
    Lane& lane = lanes_.at(id);
    if (!lane.waiting.empty()) {
      ready_.emplace_back(id, std::move(lane.waiting.front()));
      lane.waiting.pop_front();
    } else if (--lane.admitted == 0) {
      lanes_.erase(id);
    }
  }

  Backlog backlog_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::map<LaneId, Lane> lanes_;
  std::deque<std::pair<LaneId, Job>> ready_;
  std::vector<std::thread> threads_;
  std::size_t busy_ = 0;
  bool closed_ = false;
};

}  // namespace idem::detail
