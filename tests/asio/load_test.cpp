#include <map>
#include <vector>

#include <boost/asio/detached.hpp>
#include <boost/asio/strand.hpp>

#include "loop.hpp"

namespace idem::test {

using namespace std::chrono_literals;

TEST_CASE_METHOD(Loop, "1,000 coroutines on one thread and a slow store give one effect per key") {
  constexpr int callers = 1000;
  constexpr int keys = 100;
  // A call ends only after the loop's timer has ticked again, so one blocked loop would stall them all.
  std::atomic<int> ticks = 0;
  std::atomic<int> stalls = 0;
  store.before = [&](std::string_view, Version) {
    const int seen = ticks;
    std::this_thread::sleep_for(5ms);
    if (!eventually([&] { return ticks > seen || stalls > 0; })) ++stalls;
  };
  std::map<int, int> effects_of;
  std::map<Status, int> statuses;
  int in_flight = 0;
  int most_in_flight = 0;
  int ended = 0;
  for (int caller = 0; caller < callers; ++caller) {
    start([&, key = caller % keys]() -> asio::awaitable<void> {
      const auto handler = [&]() -> asio::awaitable<int> {
        ++effects_of[key];
        co_await sleep_for(20ms);
        co_return key;
      };
      most_in_flight = std::max(most_in_flight, ++in_flight);
      const auto outcome = co_await co_run(payments, key, handler, {.wait = patience});
      --in_flight;
      ++ended;
      ++statuses[outcome.status()];
      CHECK(outcome.value() == key);
    });
  }
  run([&]() -> asio::awaitable<void> {
    while (ended < callers) {
      co_await sleep_for(1ms);
      ++ticks;
    }
  });

  CHECK(most_in_flight == callers);
  CHECK(stalls == 0);
  CHECK(statuses == std::map<Status, int>{{Status::executed, keys}, {Status::replayed, callers - keys}});
  for (int key = 0; key < keys; ++key) CHECK(effects_of[key] == 1);
}

TEST_CASE_METHOD(Loop, "stuck claims hold up neither a completion nor another policy") {
  Gate gate;
  store.before = [&](std::string_view key, Version) {
    if (key.contains("stuck")) gate.pass();
  };
  const RequestIdRegistry<> refunds{store, "refunds"};
  const std::function<asio::awaitable<void>()> until_stuck = [&]() -> asio::awaitable<void> {
    ++effects;
    while (gate.arrivals < static_cast<int>(detail::BlockingPool::threads_per_lane)) co_await sleep_for(1ms);
  };
  const auto call = [&](const RequestIdRegistry<>& policy, const Key& key) -> Task& {
    return start([&, key]() -> asio::awaitable<void> {
      const auto outcome = co_await co_run(policy, key, until_stuck);
      CHECK(outcome.recorded());
    });
  };
  const Task& running = call(payments, "first");
  run_until([&] { return effects == 1; });
  for (int i = 0; i < 300; ++i) call(payments, {"stuck", i});
  run_until([&] { return running.ended; });
  const Task& elsewhere = call(refunds, "first");
  run_until([&] { return elsewhere.ended; });
  CHECK(effects == 2);
  gate.open = true;
  drain();
  CHECK(effects == 302);
}

TEST_CASE_METHOD(Loop, "on a loop of many threads, a handler stays on its caller's strand") {
  constexpr int keys = 50;
  const auto strand = asio::make_strand(io);
  std::atomic<int> runs = 0;
  std::atomic<int> strays = 0;
  std::atomic<int> answers = 0;
  const auto caller = [&](int key, bool on_strand) -> asio::awaitable<void> {
    const auto handler = [&]() -> asio::awaitable<void> {
      co_await sleep_for(1ms);
      if (on_strand && !strand.running_in_this_thread()) ++strays;
      ++runs;
    };
    const auto outcome = co_await co_run(payments, key, handler, {.wait = patience});
    if (on_strand && !strand.running_in_this_thread()) ++strays;
    if (outcome.recorded()) ++answers;
  };
  for (int key = 0; key < keys; ++key) {
    asio::co_spawn(strand, caller(key, true), asio::detached);
    asio::co_spawn(io, caller(key, false), asio::detached);
  }
  {
    std::vector<std::jthread> threads(4);
    for (auto& thread : threads) thread = std::jthread{[&] { io.run(); }};
  }
  CHECK(runs == keys);
  CHECK(answers == 2 * keys);
  CHECK(strays == 0);
}

}  // namespace idem::test
