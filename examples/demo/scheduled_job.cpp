// Three workers start a job moments apart. The first may finish before the last begins, so the lock has a
// minimum hold.

#include <chrono>
#include <thread>

#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::scheduled_job() {
  using namespace std::chrono_literals;
  Effect runs;
  const auto start_late = [](int worker) { std::this_thread::sleep_for(worker / 2 * 30ms); };

  at_once(3, [&](int worker) {
    start_late(worker);
    runs.happen();
  });
  const int without = runs.take_count();

  idem::MemoryStore store;
  const idem::LeaseLock jobs{store, "jobs", {.min_hold = 5min}};

  at_once(3, [&](int worker) {
    start_late(worker);
    if (const auto held = jobs.try_lock("nightly-report")) runs.happen();
  });
  return {without, runs.take_count()};
}
