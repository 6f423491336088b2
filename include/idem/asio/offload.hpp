#pragma once

// Leaving the event loop for a call that blocks, and coming back.

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <idem/asio/pool.hpp>

namespace idem::detail {

namespace net = boost::asio;

/// The threads behind one io_context or thread_pool. As its service they end before it does, so none is left
/// to resume a coroutine on a loop that is gone.
class Workers final : public net::execution_context::service {
 public:
  /// Apart, so that however many claims are stuck in the store, a finished handler's result is still written.
  struct Pools {
    BlockingPool claims{BlockingPool::Backlog::drop};
    BlockingPool other_calls{BlockingPool::Backlog::drop};
    BlockingPool endings{BlockingPool::Backlog::run};
  };

  static inline net::execution_context::id id;

  explicit Workers(net::execution_context& context) : service(context) {}

  static Pools& of(const net::any_io_executor& executor) {
    return *net::use_service<Workers>(net::query(executor, net::execution::context)).pools_;
  }

 private:
  void shutdown() override {
    pools_->claims.close();
    pools_->other_calls.close();
    pools_->endings.close();
  }

  void notify_fork(net::execution_context::fork_event event) override {
    if (event != net::execution_context::fork_child) return;
    // The threads stayed with the parent, and so did their jobs.
    std::ignore = pools_.release();
    pools_ = std::make_unique<Pools>();
  }

  std::unique_ptr<Pools> pools_ = std::make_unique<Pools>();
};

/// An executor whose loop keeps running for as long as it exists.
inline net::any_io_executor kept_running(const net::any_io_executor& executor) {
  return net::prefer(executor, net::execution::outstanding_work.tracked);
}

inline std::exception_ptr cancellation_error() {
  return std::make_exception_ptr(boost::system::system_error{net::error::operation_aborted, "idem::co_run"});
}

/// A suspended coroutine. Whoever resumes it first wins, on any thread.
template <class Continuation>
class Suspended {
 public:
  explicit Suspended(Continuation continuation)
      : executor_(kept_running(net::get_associated_executor(continuation))),
        continuation_(std::move(continuation)) {}

  void resume(std::exception_ptr error) {
    if (resumed_.exchange(true)) return;
    net::post(executor_, [continuation = std::move(continuation_), error = std::move(error)]() mutable {
      std::move(continuation)(std::move(error));
    });
  }

  /// Does `work`, unless nobody waits for it any more, and resumes with what it threw.
  void resume_after(const std::function<void()>& work) {
    std::exception_ptr error;
    try {
      if (!resumed_) work();
    } catch (...) {
      error = std::current_exception();
    }
    resume(std::move(error));
  }

 private:
  net::any_io_executor executor_;
  Continuation continuation_;
  std::atomic<bool> resumed_{false};
};

/// What a cancellation does to a coroutine whose call is on a pool.
enum class OnCancel {
  wait,
  /// Throw at once. The work may still be running, so it must own all that it uses.
  leave,
};

/// Does `work` on the pool, and passes on what it throws.
inline net::awaitable<void> offload(BlockingPool& pool, BlockingPool::LaneId lane, OnCancel on_cancel,
                                    std::function<void()> work) {
  const auto start = [&]<class Continuation>(Continuation continuation) {
    auto slot = net::get_associated_cancellation_slot(continuation);
    const auto caller = std::make_shared<Suspended<Continuation>>(std::move(continuation));
    if (on_cancel == OnCancel::leave && slot.is_connected()) {
      slot.assign([weak = std::weak_ptr{caller}](net::cancellation_type /*type*/) {
        if (const auto waiting = weak.lock()) waiting->resume(cancellation_error());
      });
    }
    try {
      pool.post(lane, [caller, job = std::move(work)] { caller->resume_after(job); });
    } catch (...) {
      caller->resume(std::current_exception());
    }
  };
  co_await net::async_initiate<const net::use_awaitable_t<>&, void(std::exception_ptr)>(start,
                                                                                        net::use_awaitable);
}

}  // namespace idem::detail
