#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include <boost/asio/io_context.hpp>

#include <idem/asio.hpp>
#include <idem/idem.hpp>

#include "support/catch.hpp"
#include "support/eventually.hpp"

namespace idem::test {

namespace asio = boost::asio;

/// A store that calls `before` ahead of each call, and counts those made on the thread that built it.
struct WatchedStore {
  std::optional<Entry> get(std::string_view key) {
    enter(key, {});
    return inner.get(key);
  }
  PutResult put_if(std::string_view key, Version expected, std::string_view value, Duration ttl) {
    enter(key, expected);
    return inner.put_if(key, expected, value, ttl);
  }
  void enter(std::string_view key, Version expected) {
    if (std::this_thread::get_id() == loop_thread) ++calls_on_loop;
    if (before) before(key, expected);
  }

  MemoryStore inner;
  std::function<void(std::string_view key, Version expected)> before;
  std::thread::id loop_thread = std::this_thread::get_id();
  std::atomic<int> calls_on_loop = 0;
};

/// Holds threads until it is opened.
struct Gate {
  void pass() {
    ++arrivals;
    std::ignore = eventually([this] { return open.load(); });
  }

  std::atomic<int> arrivals = 0;
  std::atomic<bool> open = false;
};

inline asio::awaitable<void> sleep_for(Duration span) {
  asio::steady_timer timer{co_await asio::this_coro::executor, span};
  co_await timer.async_wait(asio::use_awaitable);
}

/// One event loop and one registry. Every test also shows that no store call was made on the loop.
struct Loop {
  /// A coroutine that has been started.
  struct Task {
    void cancel() { signal.emit(asio::cancellation_type::terminal); }
    [[nodiscard]] bool aborted() const { return detail::is_cancellation(error); }

    asio::cancellation_signal signal;
    std::exception_ptr error;
    bool ended = false;
  };

  ~Loop() { CHECK(store.calls_on_loop == 0); }

  Task& start(std::function<asio::awaitable<void>()> body) {
    Task& task = tasks.emplace_back();
    const auto end = [&task](std::exception_ptr error) {
      task.error = std::move(error);
      task.ended = true;
    };
    asio::co_spawn(io, std::move(body), detail::CancelledThrough{task.signal.slot(), end});
    return task;
  }

  void run_until(const std::function<bool()>& holds) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!holds()) {
      if (std::chrono::steady_clock::now() > deadline) FAIL("the loop never got there");
      io.restart();
      io.run_one_for(std::chrono::milliseconds{2});
    }
  }

  /// Runs until no work is left.
  void drain() {
    io.restart();
    io.run_for(patience);
    REQUIRE(io.stopped());
  }

  void run(std::function<asio::awaitable<void>()> body) {
    const Task& task = start(std::move(body));
    drain();
    if (task.error) std::rethrow_exception(task.error);
  }

  [[nodiscard]] std::optional<RecordState> state_of(const Key& key) const {
    const auto info = RequestIdRegistry{store.inner, "payments"}.inspect(key);
    return info ? std::optional{info->state} : std::nullopt;
  }

  WatchedStore store;
  RequestIdRegistry<> payments{store, "payments"};
  int effects = 0;
  std::deque<Task> tasks;
  asio::io_context io;
};

}  // namespace idem::test
