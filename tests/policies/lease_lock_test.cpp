#include "support/manual_time.hpp"

namespace idem::test {

struct Locks : ManualTime {
  /// On a store with a grace period, a record has to carry its own end.
  LeaseLock<> jobs(LockOptions options = {}) {
    return {with_grace ? AnyStore{network} : AnyStore{store}, "jobs", manual(std::move(options))};
  }
  bool is_free() { return !jobs().inspect("job"); }

  bool with_grace = GENERATE(false, true);
};

TEST_CASE_METHOD(Locks, "a lock renews while held, and frees itself a lease after its holder falls silent",
                 "[P3]") {
  const auto held = jobs().try_lock("job");
  scheduler.advance(1h);
  CHECK_FALSE(held->stop_token().stop_requested());
  clock.advance(30s - 1us);
  CHECK_FALSE(jobs().try_lock("job"));
  clock.advance(1us);
  CHECK(jobs().try_lock("job").value().fence() > held->fence());
  CHECK(held->stop_token().stop_requested());
}

TEST_CASE_METHOD(Locks, "a job that three machines start seconds apart runs once") {
  for (int machine = 0; machine < 3; ++machine) {
    const auto outcome = jobs({.min_hold = 1min}).with_lock("job", effect);
    CHECK(outcome.status() == (machine == 0 ? Status::executed : Status::in_progress));
    scheduler.advance(15s);
  }
  CHECK(effect.runs == 1);
}

TEST_CASE_METHOD(Locks, "a minimum hold counts from the moment the lock was taken") {
  const Duration work = GENERATE(0s, 45s, 59s, 60s, 65s, 200s);
  CHECK(jobs({.min_hold = 1min}).with_lock("job", [&] { scheduler.advance(work); }));
  if (work < 1min) {
    scheduler.advance(1min - work - 1us);
    CHECK_FALSE(is_free());
    scheduler.advance(1us);
  }
  CHECK(is_free());
  CHECK(events.take() == "executed");
}

TEST_CASE_METHOD(Locks, "a minimum hold survives its holder's crash") {
  const auto crashed = jobs({.lease = 1s, .min_hold = 1min}).try_lock("job");
  clock.advance(1min);
  CHECK_FALSE(is_free());
  clock.advance(1s);
  CHECK(is_free());
}

TEST_CASE_METHOD(Locks, "lock_for waits until the lock is free or its time is over") {
  jobs().try_lock("job")->leave_to_expire();
  CHECK_FALSE(jobs().lock_for("job", 10s));
  CHECK(clock.now() == 10s);
  CHECK(jobs().lock_for("job", 1h));
  CHECK(clock.now() == 30s);
}

TEST_CASE_METHOD(Locks, "assigning over a held lock releases it") {
  auto held = jobs().try_lock("job");
  held = jobs().try_lock("other");
  CHECK(is_free());
  CHECK_FALSE(jobs().try_lock("other"));
}

TEST_CASE_METHOD(ManualTime, "a release that the store misses is no error, and the lock expires") {
  const LeaseLock<> jobs{network, "jobs", manual(LockOptions{.min_hold = GENERATE(0s, 1s)})};
  auto held = jobs.try_lock("job");
  network.begin_outage();
  CHECK_FALSE(held->release());
  CHECK(events.count(EventKind::not_recorded) == 1);
  network.end_outage();
  CHECK(jobs.lock_for("job", 31s).has_value());
}

TEST_CASE_METHOD(ManualTime, "a thread waits out its own lock after a failed release", "[schedule12]") {
  const LeaseLock<> jobs{network, "jobs", manual(LockOptions{.wait = 1min})};
  CHECK(jobs.with_lock("job", [&] { network.begin_outage(); }));
  network.end_outage();
  CHECK(jobs.with_lock("job", effect));
}

TEST_CASE_METHOD(ManualTime, "bad lock options are refused by name") {
  CHECK_REFUSED(LeaseLock<>(store, "jobs", {.lease = 0s}), InvalidArgument, "lease");
  CHECK_REFUSED(LeaseLock<>(store, "jobs", {.min_hold = -1s}), InvalidArgument, "min_hold");
}

TEST_CASE("lock_for takes any duration, and one that is over is a single try") {
  const LeaseLock jobs{MemoryStore{}, "jobs"};
  const auto held = jobs.lock_for("job", std::chrono::hours::max());
  CHECK(held);
  CHECK(!jobs.lock_for("job", 1500ns));
  CHECK(!jobs.lock_for("job", -1s));
}

}  // namespace idem::test
