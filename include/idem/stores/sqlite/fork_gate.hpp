#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include <idem/core/error.hpp>
#include <idem/core/process.hpp>
#include <idem/stores/sql/patience.hpp>

namespace idem::detail::sqlite {

/// Closes every store's connections before a `fork`; they reopen on demand. Leaving the parent's alone is not
/// enough: SQLite keeps one table of file locks per process, so a child's new connection would count on locks
/// that only the parent holds, and the parent could delete the log from under it.
class ForkGate {
 public:
  /// Keeps a fork waiting while connections are in use.
  class Pass {
   public:
    Pass() {
      ForkGate& gate = instance();
      if (gate.inherited_connections_) {
        throw StoreError("idem: SQLite cannot be used in a process that was forked during a transaction",
                         Applied::no);
      }
      if (depth++ > 0) return;
      for (++gate.users_; gate.forking_; ++gate.users_) {
        --gate.users_;
        while (gate.forking_) std::this_thread::sleep_for(pause);
      }
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() {
      if (--depth == 0) --instance().users_;
    }
  };

  /// Has `close` called before each fork, and once more at its own end.
  class Closer {
   public:
    explicit Closer(std::function<void()> close) {
      const std::lock_guard lock{instance().mutex_};
      entry_ = instance().closers_.insert(instance().closers_.end(), std::move(close));
    }
    Closer(const Closer&) = delete;
    Closer& operator=(const Closer&) = delete;
    ~Closer() {
      const std::lock_guard lock{instance().mutex_};
      (*entry_)();
      instance().closers_.erase(entry_);
    }

   private:
    std::list<std::function<void()>>::iterator entry_;
  };

 private:
  static constexpr Duration pause = std::chrono::microseconds{200};
  static constexpr Duration longest_delay = std::chrono::seconds{5};
  static inline thread_local int depth = 0;

  ForkGate() {
    on_fork([] { instance().before_fork(); }, [] { instance().after_fork(); },
            [] {
              ForkGate& gate = instance();
              gate.inherited_connections_ = gate.inherited_connections_ || !gate.closed_;
              gate.users_ = depth > 0 ? 1 : 0;
              gate.after_fork();
            });
  }

  static ForkGate& instance() {
    // Never destroyed: stores with static lifetime, and forks during exit, still need it.
    static auto* const gate = new ForkGate;
    return *gate;
  }

  void before_fork() {
    mutex_.lock();
    forking_ = true;
    const sql::Instant give_up = sql::steady_now() + longest_delay;
    closed_ = users_ == 0;
    while (!closed_ && depth == 0 && sql::steady_now() < give_up) {
      std::this_thread::sleep_for(pause);
      closed_ = users_ == 0;
    }
    if (!closed_) return;
    for (const auto& close : closers_) close();
  }

  void after_fork() {
    forking_ = false;
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::list<std::function<void()>> closers_;
  std::atomic<int> users_{0};
  std::atomic<bool> forking_{false};
  bool closed_ = false;
  bool inherited_connections_ = false;
};

}  // namespace idem::detail::sqlite
