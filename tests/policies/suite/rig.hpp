#pragma once

#include <chrono>
#include <string>
#include <utility>

#include <idem/idem.hpp>
#include <idem/testing/faulty_store.hpp>
#include <idem/testing/manual_scheduler.hpp>

#include "support/calls.hpp"
#include "support/eventually.hpp"
#include "support/store_under_test.hpp"

namespace idem::test::suite {

using namespace std::chrono_literals;
using testing::Fault;

/// A lease or lifetime whose end a test waits for. No test counts on being faster than it.
inline constexpr Duration brief = 30ms;

/// A fresh scope in the store under test, which keeps real time. Policies that are given `scheduler` renew
/// only when a test says so, and do not really sleep between resends.
struct Rig {
  /// A registry whose calls meet the faults of `network`.
  RequestIdRegistry<> unlucky(Options options = {}) {
    options.scheduler = &scheduler;
    options.on_event = events.hook();
    return {network, scope, std::move(options)};
  }

  /// A registry of another machine, whose network is sound.
  RequestIdRegistry<> rival(Options options = {}) { return {sound, scope, std::move(options)}; }

  /// A claim whose holder has been silent for longer than its lease.
  Claim<std::string> lapsed_claim(const Key& key, const Fingerprint& fingerprint = {}) {
    auto begun = unlucky({.lease = brief}).begin<std::string>(key, fingerprint);
    REQUIRE(begun.claim);
    REQUIRE(eventually([&] { return rival().inspect(key)->state == RecordState::in_doubt; }));
    return std::move(*begun.claim);
  }

  /// Lets the leases of `unlucky` policies with default options renew once.
  void renew() { scheduler.advance(default_lease / 3); }

  AnyStore store = store_under_test();
  testing::FaultyStore network{store};
  testing::FaultyStore sound{store};
  testing::ManualClock clock;
  testing::ManualScheduler scheduler{clock};
  std::string scope = new_request_id();
  EventLog events;
  Effect effect;
};

}  // namespace idem::test::suite
