#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#include <sys/resource.h>

#include <idem/idem.hpp>
#include <idem/testing/manual_clock.hpp>

#include "support/calls.hpp"

namespace idem::test {

using namespace std::chrono_literals;

static std::int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return usage.ru_maxrss;
#else
  return std::int64_t{usage.ru_maxrss} * 1024;
#endif
}

// It comes first, before other tests have raised the process's peak.
TEST_CASE("ten million short-lived keys leave memory flat") {
  testing::ManualClock clock;
  const MemoryStore store{{.clock = &clock}};
  const RequestIdRegistry payments{store, "pay", {.retention = 1s}};
  int next = 0;
  int effects = 0;
  std::size_t most_bytes = 0;
  const auto serve = [&](int keys) {
    for (const int end = next + keys; next < end; ++next) {
      clock.advance(100us);
      static_cast<void>(payments.run(next, [&] { ++effects; }));
      if (next % 10'000 == 0) most_bytes = std::max(most_bytes, store.usage().bytes);
    }
  };
  serve(1'000'000);
  const std::size_t early_bytes = most_bytes;
  const std::int64_t early_resident = peak_resident_bytes();
  serve(9'000'000);
  CAPTURE(early_bytes, most_bytes, early_resident);
  CHECK(effects == 10'000'000);
  CHECK(most_bytes < early_bytes * 3 / 2);
  // Less than one byte for each further key.
  CHECK(peak_resident_bytes() - early_resident < 8'000'000);
}

TEST_CASE("64 threads racing over 100,000 keys give 100,000 effects", "[P1]") {
  constexpr std::size_t keys = 100'000;
  const RequestIdRegistry payments{MemoryStore{}, "pay", {.lease = 1h, .wait = 1h}};
  std::vector<std::atomic<int>> effects(keys);
  std::atomic<int> wrong_answers{0};
  in_parallel(64, [&](std::size_t /*racer*/) {
    for (std::size_t key = 0; key < keys; ++key) {
      const auto effect = [&] {
        // Lets rivals reach the key while it is claimed, also on few cores.
        if (key % 64 == 0) std::this_thread::yield();
        ++effects[key];
        return key;
      };
      if (payments.run(key, effect).value() != key) ++wrong_answers;
    }
  });
  CHECK(std::count(effects.begin(), effects.end(), 1) == std::ptrdiff_t{keys});
  CHECK(wrong_answers == 0);
}

TEST_CASE("100,000 claims are held at once, past their lease, and none is lost", "[P3]") {
  constexpr std::size_t count = 100'000;
  constexpr Duration lease = 8s;
  EventLog events;
  const RequestIdRegistry payments{MemoryStore{}, "pay", {.lease = lease, .on_event = events.hook()}};
  std::vector<Claim<void>> claims;
  claims.reserve(count);
  for (std::size_t key = 0; key < count; ++key) claims.push_back(payments.begin(key).claim.value());
  std::this_thread::sleep_for(lease + 100ms);

  CHECK(payments.list({.states = {RecordState::in_doubt}}).empty());
  const auto finishes = [](Claim<void>& claim) {
    return !claim.attempt().stop_token().stop_requested() && claim.complete().recorded();
  };
  CHECK(std::count_if(claims.begin(), claims.end(), finishes) == std::ptrdiff_t{count});
  CHECK(events.count(EventKind::lease_lost) == 0);
}

}  // namespace idem::test
