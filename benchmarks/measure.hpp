#pragma once

// What every benchmark program shares. A program prints samples; report.py turns them into tables and a
// chart.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <fmt/format.h>
#include <sched.h>

#include <idem/core/random.hpp>

namespace bench {

/// Prints one measurement. Lower is better in every unit. The contender named "idem" is held against the
/// best of the others that did the same work.
inline void sample(std::string_view work, std::string_view contender, double value,
                   std::string_view unit = "ns") {
  fmt::print("{}\t{}\t{:.1f}\t{}\n", work, contender, value, unit);
  std::fflush(stdout);
}

/// The contender that does only the bare work, to show what ratio the machine or a library leaves room for.
inline constexpr std::string_view limit = "limit";

/// Ends the run if a contender gave a wrong answer.
inline void expect(bool right, std::string_view what) {
  if (right) [[likely]]
    return;
  fmt::print(stderr, "wrong answer: {}\n", what);
  std::_Exit(EXIT_FAILURE);
}

template <std::invocable Work>
double nanoseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

/// Moves this thread to the `nth` core that it may use, and leaves it free to move on. A new thread may start
/// on its parent's core, and a short run would be over before the system had parted them.
inline void start_on_core(std::size_t nth) {
  cpu_set_t allowed;
  expect(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "the cores to use");
  nth %= static_cast<std::size_t>(CPU_COUNT(&allowed));
  std::size_t core = 0;
  while (!CPU_ISSET(core, &allowed) || nth-- != 0) ++core;
  cpu_set_t one{};
  CPU_SET(core, &one);
  expect(sched_setaffinity(0, sizeof one, &one) == 0 && sched_setaffinity(0, sizeof allowed, &allowed) == 0,
         "a core of its own");
}

/// Calls `operation` on 0 to `count - 1`, shared out between threads. Gives the elapsed nanoseconds for each
/// call.
template <std::invocable<std::size_t> Operation>
double time_each(std::size_t count, std::size_t threads, const Operation& operation) {
  using Clock = std::chrono::steady_clock;
  std::vector<Clock::time_point> starts(threads);
  std::vector<Clock::time_point> ends(threads);
  std::atomic<std::size_t> ready{0};
  const auto share = [&](std::size_t thread) {
    if (threads > 1) start_on_core(thread);
    // Waking a sleeper can take longer than a short run, which would then not be concurrent at all.
    for (++ready; ready < threads;) std::this_thread::yield();
    const std::size_t end = count * (thread + 1) / threads;
    starts[thread] = Clock::now();
    for (std::size_t i = count * thread / threads; i < end; ++i) operation(i);
    ends[thread] = Clock::now();
  };
  {
    std::vector<std::jthread> others;
    others.reserve(threads);
    for (std::size_t thread = 1; thread < threads; ++thread) others.emplace_back(share, thread);
    share(0);
  }
  const auto elapsed =
      *std::max_element(ends.begin(), ends.end()) - *std::min_element(starts.begin(), starts.end());
  return std::chrono::duration<double, std::nano>(elapsed).count() / static_cast<double>(count);
}

/// Random UUIDs, 36 bytes each.
inline std::vector<std::string> request_ids(std::size_t count) {
  std::vector<std::string> ids(count);
  for (std::string& id : ids) id = idem::new_request_id();
  return ids;
}

}  // namespace bench
