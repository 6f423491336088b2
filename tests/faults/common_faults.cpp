#include <chrono>
#include <filesystem>
#include <stdexcept>
#include <thread>
#include <utility>

#include "scenarios.hpp"

namespace idem::test::faults {

using namespace std::chrono_literals;

void kill_worker(Trial& trial, std::size_t turn) {
  const std::size_t victim = turn % worker_count;
  if (turn % 2 == 0) trial.trap_handler(victim);
  trial.replace_worker(victim);
  trial.free_handler();
}

void outlast_deadlines(Trial& trial) {
  const std::int64_t errors = trial.board().errors;
  std::this_thread::sleep_for(4 * store_timeout);
  trial.await("calls fail", [&] { return trial.board().errors > errors; });
}

/// Pauses a worker in the middle of a handler, past its lease. True if a duplicate was told of the doubt.
static bool pause_handler(Trial& trial, std::size_t victim) {
  const std::int64_t number = trial.trap_handler(victim);
  const Request& request = trial.board().request(number);
  trial.worker(victim).freeze();
  trial.board().encore = number + 1;
  std::this_thread::sleep_for(trial.plan().lease + 200ms);
  const bool doubted = trial.plan().mode == Mode::run && eventually([&] { return request.doubts > 0; }, 2s);
  trial.free_handler();
  trial.worker(victim).thaw();
  trial.await("the paused handler's result is recorded", [&] {
    if (request.settled == 0) trial.board().encore = number + 1;
    return request.settled > 0;
  });
  return doubted;
}

Totals pause_workers(Site site, Mode mode) {
  Trial trial{std::move(site), {.mode = mode}};
  trial.excuse_slow_calls();
  bool doubted = false;
  const auto pause = [&](std::size_t victim) { doubted = pause_handler(trial, victim) || doubted; };
  trial.strike(2, pause);
  // A paused worker may hold a lock of the database, and then no duplicate gets as far as the doubt.
  for (int tries = 0; mode == Mode::run && !doubted; ++tries) {
    if (tries == 20) throw std::runtime_error("a paused handler never left its key in doubt");
    trial.strike(1, pause);
  }
  return trial.finish();
}

Totals cut_connections(Site site, Mode mode, Proxy& proxy) {
  Trial trial{std::move(site), {.mode = mode}};
  trial.strike(40, [&](std::size_t turn) {
    const std::size_t before = proxy.faults();
    const bool late = turn % 4 == 3;
    late ? proxy.hold_next_request() : proxy.drop_next_reply();
    trial.await("a connection is cut", [&] { return proxy.faults() > before; });
    if (!late) return;
    std::this_thread::sleep_for(30ms);
    proxy.release_held();
  });
  return trial.finish();
}

Totals skew_clocks(Site site, Mode mode) {
  const std::filesystem::path library = IDEM_FAKETIME_LIBRARY;
  if (!exists(library))
    throw std::runtime_error("skewed clocks need libfaketime: install it and configure again");
  const auto skewed = [&](const std::string& offset) {
    return std::vector<std::string>{"LD_PRELOAD=" + library.string(), "FAKETIME=" + offset,
                                    "DONT_FAKE_MONOTONIC=1"};
  };
  Trial trial{std::move(site),
              {.mode = mode, .lease = 30s, .environments = {skewed("-3m"), skewed("+3m"), skewed("+2d")}}};
  const auto& workers = trial.board().workers;
  if (workers[1].calendar.load() - workers[0].calendar.load() < 5min)
    throw std::runtime_error("the clocks are not skewed");
  // By a fast worker's own clock, a slow one's claim has lapsed from the start.
  trial.strike(static_cast<int>(worker_count), [&](std::size_t holder) {
    trial.board().encore = trial.trap_handler(holder) + 1;
    std::this_thread::sleep_for(200ms);
    trial.free_handler();
  });
  Totals totals = trial.finish();
  for (std::int64_t number = 0; number < totals.requests; ++number)
    totals.broken_promises += trial.board().request(number).doubts;
  return totals;
}

}  // namespace idem::test::faults
