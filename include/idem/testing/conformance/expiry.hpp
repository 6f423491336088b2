#pragma once

// What a store must do as time passes. A pause of the checking process can weaken these checks, never fail
// them.

#include <chrono>
#include <optional>

#include <idem/testing/conformance/probe.hpp>

namespace idem::detail::conformance {

inline void expires_entries(const Probe& probe) {
  const Duration start = probe.now();
  const Version read = probe.write("read", absent, "old", short_life);
  const Version renewed = probe.write("renewed", absent, "old", short_life);
  probe.write("replaced", absent, "old", short_life);
  probe.write("instant", absent, "old", Duration{1});
  probe.pass(short_life / 2);
  const bool alive = probe.get("read").has_value();
  expect(alive || probe.now() - start >= short_life - tolerance,
         "an entry expired before its ttl had passed");

  probe.pass(short_life / 2 + tolerance);
  expect(!probe.get("read") && !probe.get("instant"), "get gave an entry whose ttl had passed");
  expect(!probe.put("read", read, "new"), "a write revived an expired entry");
  const PutResult late = probe.put("renewed", renewed, "new");
  expect(!late && !late.current, "a write revived an expired entry, or its conflict showed one");
  probe.expect_entry("replaced", "new", probe.write("replaced", absent, "new"));
}

inline void versions_rise_across_expiry(const Probe& probe) {
  Version last = absent;
  for (int round = 0; round < 5; ++round) last = probe.write("k", last, "old");
  last = probe.write("k", last, "old", tolerance);
  probe.pass(2 * tolerance);
  expect(probe.write("k", absent, "new") > last, "after its entry expired, a key was given an old version");

  if (probe.store().grace() != Duration::zero()) return;
  last = probe.write("erased", probe.write("erased", absent, "old"), "", Duration::zero());
  expect(!probe.get("erased"), "a store without grace kept an entry whose ttl is zero");
  expect(probe.write("erased", absent, "new") > last, "after a ttl of zero, a key was given an old version");
}

inline void takes_ttl_from_last_write(const Probe& probe) {
  const auto extend = [&](std::string_view name, Duration ttl) {
    const PutResult result = probe.put(name, probe.write(name, absent, "old", short_life), "new", ttl);
    return result ? result.version : probe.write(name, absent, "new", ttl);
  };
  const Version endless = extend("endless", forever);
  const Version century = extend("century", longest_span);
  const Version born_endless = probe.write("born-endless", absent, "new", forever);
  probe.write("shortened", probe.write("shortened", absent, "old", forever), "new", short_life);
  const Version untouched = probe.write("untouched", absent, "old", short_life);
  expect(!probe.put("untouched", Version{untouched.number() + 1}, "new"), "a write ignored its version");

  probe.pass(short_life + tolerance);
  expect(!probe.get("shortened"), "an entry kept the ttl of an earlier write");
  expect(!probe.get("untouched"), "a write that met a conflict extended the entry's life");
  for (const auto& [name, version] :
       {std::pair{"endless", endless}, {"century", century}, {"born-endless", born_endless}}) {
    probe.expect_entry(name, "new", version);
    probe.discard(name, version);
  }
}

inline void tells_age(const Probe& probe) {
  const auto expect_age = [&](const std::optional<Entry>& entry, Duration least, Duration written) {
    expect(entry.has_value(), "a live entry was not shown");
    const Duration most = probe.now() - written;
    expect(
        entry->age >= Duration::zero() && entry->age >= least - tolerance && entry->age <= most + tolerance,
        fmt::format("an entry written between {} and {} microseconds ago has an age of {}", least.count(),
                    most.count(), entry->age.count()));
  };
  const Duration created = probe.now();
  const Version version = probe.write("k", absent, "same", forever);
  expect_age(probe.get("k"), Duration::zero(), created);
  probe.pass(short_life);
  expect_age(probe.put("k", absent, "intruder").current, short_life, created);
  expect_age(probe.get("k"), short_life, created);

  // A renewal writes the same bytes again, only to reset the age.
  const Duration renewed = probe.now();
  probe.write("k", version, "same");
  expect_age(probe.get("k"), Duration::zero(), renewed);
}

}  // namespace idem::detail::conformance
