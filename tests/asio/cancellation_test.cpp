#include <memory>
#include <set>

#include <boost/asio/detached.hpp>
#include <boost/asio/redirect_error.hpp>

#include "loop.hpp"

namespace idem::test {

using namespace std::chrono_literals;

namespace {

using AttemptHandler = std::function<asio::awaitable<void>(Attempt&)>;

asio::awaitable<void> guarded(const RequestIdRegistry<>& payments, Key key, AttemptHandler handler,
                              Duration wait = {}) {
  const auto outcome = co_await co_run(payments, key, handler, {.wait = wait});
  outcome.value();
}

asio::awaitable<void> sleep_through_cancellation() {
  asio::steady_timer timer{co_await asio::this_coro::executor, 1h};
  boost::system::error_code ignored;
  co_await timer.async_wait(asio::redirect_error(asio::use_awaitable, ignored));
}

}  // namespace

TEST_CASE_METHOD(Loop, "a cancelled handler leaves its key in doubt, however it ends") {
  const int manner = GENERATE(range(0, 4));
  CAPTURE(manner);
  const AttemptHandler handler = [&](Attempt&) -> asio::awaitable<void> {
    ++effects;
    if (manner == 0) co_await sleep_for(1h);
    co_await sleep_through_cancellation();
    if (manner == 2) throw std::runtime_error{"the bank did not answer"};
    if (manner == 3) co_await asio::this_coro::reset_cancellation_state();
  };
  Task& task = start([&] { return guarded(payments, "k", handler); });
  run_until([&] { return effects == 1; });
  task.cancel();
  drain();
  CHECK(task.error);
  CHECK(task.aborted() == (manner != 2));
  CHECK(state_of("k") == RecordState::in_doubt);
}

TEST_CASE_METHOD(Loop, "a handler whose own socket or timer is cancelled leaves its key in doubt") {
  asio::steady_timer timer{io, 1h};
  const AttemptHandler handler = [&](Attempt&) {
    ++effects;
    return timer.async_wait(asio::use_awaitable);
  };
  const Task& task = start([&] { return guarded(payments, "k", handler); });
  run_until([&] { return effects == 1; });
  timer.cancel();
  drain();
  CHECK(task.aborted());
  CHECK(state_of("k") == RecordState::in_doubt);
}

TEST_CASE_METHOD(Loop, "a handler that cancels its own caller, and never suspends, leaves its key in doubt") {
  const AttemptHandler handler = [&](Attempt&) -> asio::awaitable<void> {
    tasks.front().cancel();
    co_return;
  };
  const Task& task = start([&] { return guarded(payments, "k", handler); });
  drain();
  CHECK(task.aborted());
  CHECK(state_of("k") == RecordState::in_doubt);
}

TEST_CASE_METHOD(Loop, "a cancelled handler can say that nothing took effect") {
  const AttemptHandler handler = [&](Attempt& attempt) -> asio::awaitable<void> {
    ++effects;
    co_await sleep_through_cancellation();
    attempt.fail("cancelled while connecting");
  };
  Task& task = start([&] { return guarded(payments, "k", handler); });
  run_until([&] { return effects == 1; });
  task.cancel();
  drain();
  CHECK(task.aborted());
  CHECK(state_of("k") == RecordState::failed);
}

TEST_CASE_METHOD(Loop, "a caller that turns cancellation off gets its handler's result") {
  bool finish = false;
  const AttemptHandler handler = [&](Attempt&) -> asio::awaitable<void> {
    ++effects;
    while (!finish) co_await sleep_for(1ms);
  };
  Task& task = start([&]() -> asio::awaitable<void> {
    co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
    co_await guarded(payments, "k", handler);
  });
  run_until([&] { return effects == 1; });
  task.cancel();
  finish = true;
  drain();
  CHECK_FALSE(task.error);
  CHECK(state_of("k") == RecordState::done);
}

TEST_CASE_METHOD(Loop, "cancellation does not wait for a stuck claim, and the claim is given back") {
  Gate gate;
  store.before = [&](std::string_view, Version) { gate.pass(); };
  const AttemptHandler handler = [&](Attempt&) { return sleep_for(Duration{++effects}); };
  Task& task = start([&] { return guarded(payments, "k", handler); });
  run_until([&] { return gate.arrivals == 1; });
  task.cancel();
  run_until([&] { return task.ended; });
  CHECK(task.aborted());
  CHECK(state_of("k") == std::nullopt);
  gate.open = true;
  drain();
  CHECK(effects == 0);
  CHECK(state_of("k") == RecordState::failed);
}

TEST_CASE_METHOD(Loop, "a waiting duplicate is cancelled without harm to the holder") {
  std::atomic<int> looks = 0;
  store.before = [&](std::string_view, Version) { ++looks; };
  auto held = RequestIdRegistry{store.inner, "payments"}.begin("k");
  const AttemptHandler handler = [&](Attempt&) { return sleep_for(0s); };
  Task& task = start([&] { return guarded(payments, "k", handler, forever); });
  run_until([&] { return looks >= 3; });
  task.cancel();
  drain();
  CHECK(task.aborted());
  CHECK(held.claim->complete().recorded());
}

TEST_CASE_METHOD(Loop, "cancellation at any step leaves a record that tells the truth") {
  const bool throws_if_cancelled = GENERATE(true, false);
  std::set<std::optional<RecordState>> states;
  for (int steps = 1; !states.contains(RecordState::done); ++steps) {
    REQUIRE(steps < 100);
    bool started = false;
    bool finished = false;
    const AttemptHandler handler = [&](Attempt&) -> asio::awaitable<void> {
      started = true;
      co_await sleep_for(0s);
      finished = true;
    };
    Task& task = start([&]() -> asio::awaitable<void> {
      co_await asio::this_coro::throw_if_cancelled(throws_if_cancelled);
      co_await asio::post(io, asio::use_awaitable);
      co_await guarded(payments, steps, handler);
    });
    io.restart();
    for (int step = 0; step < steps; ++step) io.run_one();
    const bool too_late = finished;
    task.cancel();
    drain();

    const auto state = state_of(steps);
    CAPTURE(steps, started, too_late);
    CHECK(task.aborted() == !too_late);
    if (started) {
      CHECK(state == (too_late ? RecordState::done : RecordState::in_doubt));
    } else {
      CHECK(state.value_or(RecordState::failed) == RecordState::failed);
    }
    states.insert(state);
  }
  CHECK(states.contains(std::nullopt));
  CHECK(states.contains(RecordState::in_doubt));
}

TEST_CASE_METHOD(Loop, "a loop that is destroyed at any step leaves no claim renewing") {
  std::set<std::optional<RecordState>> states;
  for (int steps = 0; !states.contains(RecordState::done); ++steps) {
    REQUIRE(steps < 100);
    bool started = false;
    const AttemptHandler handler = [&](Attempt&) {
      started = true;
      return sleep_for(0s);
    };
    std::jthread{[&] {
      asio::io_context doomed;
      asio::co_spawn(doomed, guarded(payments, steps, handler), asio::detached);
      for (int step = 0; step < steps; ++step) doomed.run_one();
    }}.join();

    const auto state = state_of(steps);
    CAPTURE(steps, started);
    CHECK(state != RecordState::processing);
    CHECK(started == (state == RecordState::in_doubt || state == RecordState::done));
    states.insert(state);
  }
  CHECK(states.contains(RecordState::in_doubt));
}

}  // namespace idem::test
