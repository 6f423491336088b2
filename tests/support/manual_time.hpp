#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <idem/idem.hpp>
#include <idem/testing/faulty_store.hpp>
#include <idem/testing/manual_scheduler.hpp>

#include "support/calls.hpp"

namespace idem::test {

using namespace std::chrono_literals;
using testing::Fault;

/// A MemoryStore that policies reach by conditional writes, as they do a server, and not under its lock.
struct ByWrites {
  static constexpr bool is_handle = true;
  static constexpr Duration grace() noexcept { return MemoryStore::grace(); }

  std::optional<Entry> get(std::string_view key) const { return inner.get(key); }
  PutResult put_if(std::string_view key, Version expected, std::string_view value, Duration ttl) const {
    return inner.put_if(key, expected, value, ttl);
  }
  void scan(std::string_view prefix, const ScanVisitor& visit) const { inner.scan(prefix, visit); }

  MemoryStore inner;
};

/// A MemoryStore and its callers on one manual clock, so that times can be checked to the microsecond.
/// `scheduler.advance` lets time pass with leases renewing; `clock.advance` pauses every holder.
/// Each test runs twice, once on each of the protocol's two paths to a store.
struct ManualTime {
  AnyStore on_either_path(const MemoryStore& inner) const {
    return in_place ? AnyStore{inner} : ByWrites{inner};
  }

  /// `options` with this scheduler and event log.
  template <class O>
  O manual(O options) {
    options.scheduler = &scheduler;
    options.on_event = events.hook();
    return options;
  }

  RequestIdRegistry<> registry(Options options = {}) { return {store, "pay", manual(std::move(options))}; }
  /// The same records, through `network`.
  RequestIdRegistry<> unlucky(Options options = {}) { return {network, "pay", manual(std::move(options))}; }

  /// Leaves the key in doubt.
  void make_doubt(const Key& key) { CHECK_THROWS_AS(registry().run(key, times_out), OutcomeUnknown); }

  testing::ManualClock clock;
  testing::ManualScheduler scheduler{clock};
  bool in_place = GENERATE(true, false);
  MemoryStore memory{{.clock = &clock}};
  AnyStore store = on_either_path(memory);
  testing::FaultyStore network{store};
  EventLog events;
  Effect effect;
};

}  // namespace idem::test
