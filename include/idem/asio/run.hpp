#pragma once

// The coroutines behind `co_run`.

#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>

#include <idem/asio/call.hpp>

// g++ warns of every coroutine in a header that holds a type from the user's anonymous namespace.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace idem::detail {

/// A handler with its type erased, so that the coroutines are compiled once for each type of result.
template <Result T>
using CoBody = std::function<net::awaitable<T>(Attempt&)>;

inline bool is_cancelled(const net::cancellation_state& state) noexcept {
  return (state.cancelled() & net::cancellation_type::terminal) != net::cancellation_type::none;
}

/// A completion handler for `co_spawn` with a cancellation slot. Given `bind_cancellation_slot`, Boost 1.81
/// may queue the signal, and deliver it after the coroutine is gone.
template <std::invocable<std::exception_ptr> F>
struct CancelledThrough {
  using cancellation_slot_type = net::cancellation_slot;

  CancelledThrough(net::cancellation_slot given, F end) : slot(given), on_end(std::move(end)) {}

  [[nodiscard]] net::cancellation_slot get_cancellation_slot() const noexcept { return slot; }
  void operator()(const std::exception_ptr& error) { on_end(error); }

  net::cancellation_slot slot;
  F on_end;
};

/// `caller` is the state of the coroutine that awaits `co_run`, which the handler cannot reset.
template <Result T>
net::awaitable<void> await_handler(std::shared_ptr<CoCall<T>> call, CoBody<T> handler,
                                   net::cancellation_state caller) {
  std::exception_ptr error;
  try {
    if (!is_cancelled(caller)) {
      if constexpr (std::is_void_v<T>) {
        co_await handler(call->start());
        call->set_value({});
      } else {
        call->set_value(co_await handler(call->start()));
      }
    }
  } catch (...) {
    error = std::current_exception();
  }
  if (is_cancelled(caller)) call->set_cancelled();
  // Boost 1.81's co_spawn awaits once more after a coroutine that never suspended, and must not throw then.
  co_await net::this_coro::throw_if_cancelled(false);
  if (error) std::rethrow_exception(error);
}

/// Runs `handler` and records its end as one operation, since a cancelled coroutine could not await a second.
template <Result T>
net::awaitable<void> run_and_record(std::shared_ptr<CoCall<T>> call, net::awaitable<void> handler) {
  const net::any_io_executor executor = co_await net::this_coro::executor;
  const auto start = [&]<class Continuation>(Continuation continuation) {
    const auto slot = net::get_associated_cancellation_slot(continuation);
    const auto caller = std::make_shared<Suspended<Continuation>>(std::move(continuation));
    const auto record = [call, caller](const std::exception_ptr& error) {
      const auto job = [call, caller, error] { caller->resume_after([&] { call->end(error); }); };
      if (!call->store_blocks()) return job();
      try {
        call->pools().endings.post(call->lane(), job);
      } catch (const std::system_error&) {
        job();  // With no thread to be had, a stalled loop is better than a lost result.
      }
    };
    const net::any_io_executor marked = HandlerExecutor::within(executor, {call, &call->owner()});
    net::co_spawn(marked, std::move(handler), CancelledThrough{slot, record});
  };
  co_await net::async_initiate<const net::use_awaitable_t<>&, void(std::exception_ptr)>(start,
                                                                                        net::use_awaitable);
}

template <Result T>
net::awaitable<Outcome<T>> co_run(CoRequest request, CoBody<T> handler) {
  const net::any_io_executor executor = co_await net::this_coro::executor;
  const net::cancellation_state cancellation = co_await net::this_coro::cancellation_state;
  const auto call = std::make_shared<CoCall<T>>(std::move(request), executor);
  for (;;) {
    // Asio makes this check itself, unless the caller has turned it off.
    if (is_cancelled(cancellation)) std::rethrow_exception(cancellation_error());
    if (call->store_blocks()) {
      co_await offload(call->pools().claims, call->lane(), OnCancel::leave, [call] { call->bid(); });
    } else {
      call->bid();
    }
    if (!call->waiting()) break;
    net::steady_timer pause{executor, call->next_pause()};
    co_await pause.async_wait(net::use_awaitable);
  }
  if (call->claimed()) co_await run_and_record(call, await_handler(call, std::move(handler), cancellation));
  co_return call->take_outcome();
}

template <class R, class F>
net::awaitable<R> co_offload(BlockingPool::LaneId lane, F function) {
  const net::any_io_executor executor = co_await net::this_coro::executor;
  std::optional<ValueOf<R>> value;
  co_await offload(Workers::of(executor).other_calls, lane, OnCancel::wait,
                   [&] { value.emplace(value_from(function)); });
  if constexpr (!std::is_void_v<R>) co_return std::move(*value);
}

}  // namespace idem::detail

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
