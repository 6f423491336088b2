#pragma once

#include <condition_variable>
#include <latch>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <idem/stores/net/wait.hpp>
#include <idem/stores/redis/session.hpp>

namespace idem::redis::detail {

/// One primary, shared by any number of threads without a thread of its own.
///
/// A caller that finds the connection idle uses it at once. Callers that find it busy gather in a round,
/// whose first member runs all their operations as one batch when the connection comes free.
class Node {
 public:
  Node(Endpoint endpoint, Dial dial, const RedisOptions& options)
      : endpoint_(std::move(endpoint)), session_(std::move(dial), options) {}

  /// Leaves each operation with a result or a failure, by the deadline.
  void run(Operations operations, Deadline deadline) {
    std::unique_lock lock{mutex_};
    if (!busy_ && !gathering_) return run_now(operations, deadline, lock);
    idem::detail::note_crowd();
    // A member sleeps until its round is over, so it joins only one that gives up no later than it would.
    if (gathering_ && !deadline.before(gathering_->deadline)) return join(operations, lock);
    lead(operations, deadline, lock);
  }

  [[nodiscard]] const Endpoint& endpoint() const noexcept { return endpoint_; }
  [[nodiscard]] bool clustered() const noexcept { return session_.clustered(); }

 private:
  struct Round {
    Round(Operations first, Deadline limit) : operations(first.begin(), first.end()), deadline(limit) {}

    std::vector<Operation*> operations;
    Deadline deadline;
    std::latch over{1};
    /// False if the leader ran out of memory before every operation had its answer.
    bool answered = false;
  };

  void join(Operations operations, std::unique_lock<std::mutex>& lock) {
    const std::shared_ptr<Round> round = gathering_;
    round->operations.insert(round->operations.end(), operations.begin(), operations.end());
    lock.unlock();
    // `wait` may see the end inside libstdc++, hidden from ThreadSanitizer, which would then report a race.
    while (!round->over.try_wait()) round->over.wait();
    if (!round->answered) throw StoreError("idem: the thread that ran this call for Redis failed");
  }

  void lead(Operations operations, Deadline deadline, std::unique_lock<std::mutex>& lock) {
    const auto round = std::make_shared<Round>(operations, deadline);
    const auto finish = [](Round* finished) { finished->over.count_down(); };
    const std::unique_ptr<Round, decltype(finish)> wake_members{round.get(), finish};
    gathering_ = round;
    const bool free = freed_.wait_for(lock, deadline.left(), [&] { return !busy_; });
    if (gathering_ == round) gathering_.reset();
    if (free) {
      run_now(round->operations, deadline, lock);
    } else {
      lock.unlock();
      fail_all(round->operations, {Failure::Kind::passing, "Redis did not answer earlier calls in time"});
    }
    round->answered = true;
  }

  void run_now(Operations operations, Deadline deadline, std::unique_lock<std::mutex>& lock) {
    busy_ = true;
    lock.unlock();
    const auto free = [](Node* node) { node->free_connection(); };
    const std::unique_ptr<Node, decltype(free)> when_done{this, free};
    session_.run(operations, deadline);
  }

  void free_connection() {
    {
      const std::lock_guard lock{mutex_};
      busy_ = false;
    }
    freed_.notify_one();
  }

  const Endpoint endpoint_;
  Session session_;
  std::mutex mutex_;
  std::condition_variable freed_;
  bool busy_ = false;
  std::shared_ptr<Round> gathering_;
};

}  // namespace idem::redis::detail
