#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <idem/policies/lease_lock.hpp>

#include "workloads/workload.hpp"

namespace idem::sim {

class Locks final : public Workload {
 public:
  explicit Locks(Stage stage) : Workload(std::move(stage)) {
    add_keys(1);
    world_.note("{}: wait {} ms, min_hold {} ms", stage_.scope, terms_.wait / 1ms, terms_.min_hold / 1ms);
  }

  void serve(Process& process) override {
    const LeaseLock<> locks = open(process);
    repeat([&] {
      if (dice_.percent(97)) return static_cast<void>(take(locks));
      forget(subjects_.front(), [&] { return locks.forget(*subjects_.front().key); });
    });
  }

  void finish(Process& process) override { require_progress(take(open(process))); }

 private:
  struct Tenancy {
    Version claim;
    std::uint64_t fence;
  };

  [[nodiscard]] LeaseLock<> open(Process& process) const {
    return {store(),
            stage_.scope,
            {.lease = terms_.lease, .min_hold = terms_.min_hold, .wait = terms_.wait, .scheduler = &process}};
  }

  bool take(const LeaseLock<>& locks) {
    auto& call = subjects_.front().new_call<ClaimCall>(terms_, 0);
    const Key& key = *call.subject.key;
    const Calling calling{call, "lock"};
    try {
      if (dice_.percent(40)) {
        if (locks.with_lock(key, [&](HeldLock& held) { hold(call, held); })) call.finished();
      } else if (std::optional<HeldLock> held = locks.lock_for(key, dice_.percent(50) ? 0s : terms_.wait)) {
        hold(call, *held);
        let_go(call, *held);
      }
      if (!call.started) call.refused(Status::in_progress, nullptr);
    } catch (const Error& error) {
      call.threw(error.what());
    }
    return call.started;
  }

  void hold(ClaimCall& call, const HeldLock& held) {
    call.start();
    for (const Tenancy& other : tenancies_) {
      const bool later = call.claim_version() > other.claim;
      world_.reach<"lock: a stale holder woke after its successor">(!later);
      world_.require(later ? held.fence() > other.fence : held.fence() < other.fence, "P9",
                     "fences are not in the order in which the lock was taken");
    }
    tenancies_.push_back({call.claim_version(), held.fence()});
    work(call, [&] { return held.stop_token(); });
    call.releasing = true;
  }

  void let_go(ClaimCall& call, HeldLock& held) {
    if (dice_.percent(10)) {
      world_.reach<"lock: left to expire">();
      return held.leave_to_expire();
    }
    const bool released = held.release();
    world_.note("-> released: {}", released);
    world_.require(!released || call.subject.holder() != &call, "P10",
                   "a lock is said to be released, but is not");
    call.finished();
  }

  Terms terms_{.wait = dice_.one_of<Duration>({0s, 300ms, 1500ms}),
               .is_lock = true,
               .min_hold = dice_.one_of<Duration>({0s, 0s, 700ms})};
  std::vector<Tenancy> tenancies_;
};

}  // namespace idem::sim
