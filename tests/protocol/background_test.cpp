// The real scheduler, with its threads and real time.

#include <atomic>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "support/eventually.hpp"
#include "support/manual_time.hpp"

namespace idem::test {
namespace {

/// A store that is no handle, so that policies only refer to it. It counts writes and can freeze.
struct Freezer {
  std::optional<Entry> get(std::string_view key) const { return inner.get(key); }
  PutResult put_if(std::string_view key, Version expected, std::string_view value, Duration ttl) {
    ++writes;
    frozen.wait(true);
    return inner.put_if(key, expected, value, ttl);
  }
  void thaw() {
    frozen = false;
    frozen.notify_all();
  }

  MemoryStore inner;
  std::atomic<int> writes{0};
  std::atomic<bool> frozen{false};
};

}  // namespace

TEST_CASE("a frozen store delays neither its holder's stop nor other stores' renewals", "[P3][schedule6]") {
  Freezer stuck;
  Freezer healthy;
  auto starved = RequestIdRegistry{stuck, "pay", {.lease = 100ms}}.begin("k");
  stuck.frozen = true;
  const std::stop_token stop = starved.claim->attempt().stop_token();
  auto fed = RequestIdRegistry{healthy, "pay", {.lease = 100ms}}.begin("k");

  CHECK(eventually([&] { return stop.stop_requested(); }));
  const int before = healthy.writes;
  CHECK(eventually([&] { return healthy.writes > before + 2; }));
  stuck.thaw();
  CHECK(starved.claim->complete().recorded());
}

TEST_CASE("a short lease is renewed on time beside a long one", "[P3]") {
  Freezer store;
  const auto long_one = RequestIdRegistry{store, "long", {.lease = 24h}}.begin("k");
  std::this_thread::sleep_for(20ms);
  const auto short_one = RequestIdRegistry{store, "short", {.lease = 30ms}}.begin("k");
  CHECK(eventually([&] { return store.writes > 4; }));
}

TEST_CASE("claims and locks outlive their policy and their store") {
  std::optional<Claim<int>> claim;
  std::optional<HeldLock> lock;
  std::weak_ptr<Freezer> watched;
  {
    const auto shared = std::make_shared<Freezer>();
    watched = shared;
    claim = RequestIdRegistry{shared, "pay", {.lease = 30ms}}.begin<int>("k").claim;
    lock = LeaseLock{MemoryStore{}, "jobs"}.try_lock("k");
  }
  CHECK(eventually([&] {
    const auto store = watched.lock();
    return store && store->writes > 2;
  }));
  CHECK(claim->complete(1).recorded());
  CHECK(lock->release());
  CHECK(watched.expired());
}

TEST_CASE("a store may be destroyed as soon as its policies and claims are") {
  for (int round = 0; round < 100; ++round) {
    const auto store = std::make_unique<Freezer>();
    const RequestIdRegistry payments{*store, "pay", {.lease = 1ms}};
    const auto begun = payments.begin("k");
    REQUIRE(eventually([&] { return store->writes > 1 + round % 2; }));
  }
}

TEST_CASE("a stop callback may drop the last claim of a policy that is gone") {
  const MemoryStore store;
  const RequestIdRegistry operators{store, "pay"};
  auto claim = RequestIdRegistry{store, "pay", {.lease = 1500ms}}.begin("k").claim;
  std::atomic<bool> dropped{false};
  const std::stop_callback on_stop{claim->attempt().stop_token(), [&] {
                                     claim.reset();
                                     dropped = true;
                                   }};
  REQUIRE(operators.forget("k"));
  REQUIRE(eventually([&] { return dropped.load(); }));
}

TEST_CASE("completions that race with renewals are all recorded", "[schedule6]") {
  const RequestIdRegistry payments{MemoryStore{}, "pay", {.lease = 3ms}};
  std::atomic<int> recorded{0};
  in_parallel(8, [&](std::size_t racer) {
    for (int key = 0; key < 50; ++key) {
      const auto nap = [&] { std::this_thread::sleep_for(key * 100us); };
      const auto outcome =
          payments.run({racer, key}, [&](Attempt& attempt) { attempt.step("nap", nap), nap(); });
      recorded += outcome.recorded() ? 1 : 0;
    }
  });
  CHECK(recorded == 400);
  CHECK(payments.list({.states = {RecordState::done}}).size() == 400);
}

TEST_CASE("a hook that blocks on one lost lease holds up no other policy's renewals") {
  std::atomic<bool> blocking{false};
  std::atomic<bool> released{false};
  const auto slow_hook = [&](const Event& event) {
    if (event.kind != EventKind::lease_lost) return;
    blocking = true;
    released.wait(false);
  };
  const testing::FaultyStore broken{MemoryStore{}};
  const testing::FaultyStore healthy{MemoryStore{}};
  const auto lost = LeaseLock{broken, "jobs", {.lease = 60ms, .on_event = slow_hook}}.try_lock("job");
  const auto kept = LeaseLock{healthy, "jobs", {.lease = 3s}}.try_lock("job");
  broken.begin_outage();
  CHECK(eventually([&] { return blocking.load(); }));
  const auto writes = healthy.writes();
  CHECK(eventually([&] { return healthy.writes() > writes; }));
  released = true;
  released.notify_all();
}

}  // namespace idem::test
