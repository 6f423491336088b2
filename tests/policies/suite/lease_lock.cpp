#include "rig.hpp"

namespace idem::test::suite {

struct LockRig : Rig {
  LeaseLock<> unlucky_jobs(Duration lease = default_lease) {
    return {network, scope, {.lease = lease, .scheduler = &scheduler}};
  }

  LeaseLock<> jobs{store, scope, {.wait = patience}};
};

TEST_CASE_METHOD(LockRig, "a lock has one holder until it is released", "[suite]") {
  auto held = jobs.try_lock("job");
  REQUIRE(held);
  CHECK_FALSE(jobs.try_lock("job"));
  CHECK_FALSE(jobs.lock_for("job", brief));
  CHECK(jobs.try_lock("another job").has_value());
  CHECK(held->release());
  CHECK_FALSE(held->release());
  CHECK(jobs.try_lock("job").value().fence() > held->fence());
}

TEST_CASE_METHOD(LockRig, "racing workers take turns, with rising fences", "[suite][P9][schedule7]") {
  std::atomic<int> inside{0};
  std::atomic<std::uint64_t> last_fence{0};
  std::atomic<int> orderly{0};
  in_parallel(4, [&](std::size_t /*worker*/) {
    for (int turn = 0; turn < 10; ++turn) {
      const auto work = [&](HeldLock& held) {
        const bool alone = ++inside == 1 && last_fence.exchange(held.fence()) < held.fence();
        std::this_thread::yield();
        return --inside == 0 && alone;
      };
      orderly += jobs.with_lock("job", work).value() ? 1 : 0;
    }
  });
  CHECK(orderly == 40);
}

TEST_CASE_METHOD(LockRig, "a holder that was paused past its lease is fenced off", "[suite][P3][schedule7]") {
  std::optional<HeldLock> successor;
  // The pause falls between the write that takes the lock and its reply.
  network.on_write(Fault::none, [&] { successor = jobs.lock_for("job", patience); });
  auto paused = unlucky_jobs(brief).try_lock("job");
  REQUIRE((paused && successor));
  CHECK(successor->fence() > paused->fence());

  scheduler.advance(brief / 2);
  CHECK(paused->stop_token().stop_requested());
  CHECK_FALSE(paused->release());
  CHECK_FALSE(jobs.try_lock("job"));
  CHECK(successor->release());
}

TEST_CASE_METHOD(LockRig, "a delayed acquire makes no ghost holder after release", "[suite][schedule5]") {
  network.on_write(Fault::delay);
  CHECK(unlucky_jobs().try_lock("job").value().release());
  CHECK(network.land_delayed() == 0);
  CHECK(jobs.try_lock("job").has_value());
}

TEST_CASE_METHOD(LockRig, "a minimum hold outlasts the release", "[suite]") {
  CHECK(LeaseLock<>{store, scope, {.min_hold = 1h}}.with_lock("long", effect).value() == "run 1");
  CHECK_FALSE(jobs.try_lock("long"));
  CHECK(LeaseLock<>{store, scope, {.lease = 1h, .min_hold = brief}}.with_lock("brief", effect));
  CHECK(jobs.lock_for("brief", patience).has_value());
}

TEST_CASE_METHOD(LockRig, "a lock can be left to expire", "[suite]") {
  jobs.try_lock("long").value().leave_to_expire();
  CHECK_FALSE(jobs.try_lock("long"));
  auto left = LeaseLock<>{store, scope, {.lease = brief}}.try_lock("brief");
  left.value().leave_to_expire();
  CHECK(jobs.lock_for("brief", patience).value().fence() > left->fence());
}

TEST_CASE_METHOD(LockRig, "with_lock releases after an exception, and does not wait for itself",
                 "[suite][schedule12]") {
  CHECK_THROWS_AS(jobs.with_lock("job", throws), Declined);
  const LeaseLock<> patient{store, scope, {.wait = forever}};
  CHECK(jobs.with_lock("job", [&] { return patient.with_lock("job", effect).status(); }).value() ==
        Status::in_progress);
}

}  // namespace idem::test::suite
