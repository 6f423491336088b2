#pragma once

// What `get` and `put_if` must do, apart from time.

#include <array>
#include <atomic>
#include <cstddef>
#include <string>
#include <vector>

#include <idem/testing/conformance/probe.hpp>

namespace idem::detail::conformance {

inline void reads_what_was_written(const Probe& probe) {
  expect(!probe.get("k"), "get found an entry under a key that was never written");
  const Version first = probe.write("k", absent, "one");
  probe.expect_entry("k", "one", first);
  probe.expect_entry("k", "two", probe.write("k", first, "two"));
}

inline void refuses_other_versions(const Probe& probe) {
  const Version stale = probe.write("k", absent, "old");
  const Version current = probe.write("k", stale, "new");
  for (const Version wrong : {absent, stale, Version{current.number() + 1}}) {
    // The same bytes again are how a resent write looks, and must meet a conflict like any other.
    for (const std::string_view value : {"intruder", "new"}) {
      const PutResult result = probe.put("k", wrong, value);
      expect(!result, "a write applied although the key had another version than it expected");
      expect(result.current && result.current->value == "new" && result.current->version == current,
             "a conflict did not show the current entry");
      probe.expect_entry("k", "new", current);
    }
  }
  const PutResult missing = probe.put("missing", current, "intruder");
  expect(!missing && !missing.current && !probe.get("missing"),
         "a write that expected a version created a missing key");
}

inline void versions_rise(const Probe& probe) {
  Version last = absent;
  for (int round = 0; round < 30; ++round) {
    const Version next = probe.write("k", last, "the same value");
    expect(next > last, "a write did not get a higher version than the one before it");
    last = next;
  }
}

inline void expect_kept_apart(const Probe& probe, const std::vector<std::string>& names) {
  std::vector<Version> versions;
  for (const std::string& name : names) {
    const PutResult result = probe.put(name, absent, name);
    expect(static_cast<bool>(result),
           fmt::format("a new key ending in '{:.20}' shares an entry with another", name));
    versions.push_back(result.version);
  }
  for (std::size_t i = 0; i < names.size(); ++i) probe.expect_entry(names[i], names[i], versions[i]);
}

inline void keeps_keys_apart(const Probe& probe) {
  std::vector<std::string> names{"ab", "Ab",  "aB",  "abc",  "a%",   "a_",
                                 "01", "1.0", "%61", "';--", "\\\\", "../"};
  for (const char letter : key_alphabet()) names.emplace_back(1, letter);
  expect_kept_apart(probe, names);
}

inline void keeps_longest_keys_apart(const Probe& probe) {
  const std::string alphabet = key_alphabet();
  std::string stem = noise(max_store_key_bytes - probe.key("").size() - 1);
  for (char& letter : stem) letter = alphabet[static_cast<unsigned char>(letter) % alphabet.size()];
  expect_kept_apart(probe, {stem, stem + 'a', stem + 'b'});
}

inline void keeps_any_bytes(const Probe& probe) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  // The largest result, with room for the record around it and the names of its steps.
  const std::string largest = noise((std::size_t{4} << 20) + (std::size_t{512} << 10));
  Version version = absent;
  for (const std::string& value : {std::string{}, every_byte, std::string(3, '\0'), std::string{"padded  "},
                                   std::string{"007"}, largest}) {
    version = probe.write("k", version, value);
    probe.expect_entry("k", value, version);
    const PutResult shown = probe.put("k", absent, "intruder");
    expect(shown.current && shown.current->value == value,
           "a conflict showed another value than was written");
  }
  probe.discard("k", version);
}

inline constexpr std::size_t racers = 8;

inline void creates_atomically(const Probe& probe) {
  std::array<std::atomic<int>, 60> winners{};
  in_parallel(racers, [&](std::size_t racer) {
    for (std::size_t key = 0; key < winners.size(); ++key) {
      const PutResult result = probe.put(std::to_string(key), absent, std::to_string(racer));
      expect(result || result.current, "a write lost a race, but was not shown the winner's entry");
      if (result) ++winners[key];
    }
  });
  for (const std::atomic<int>& count : winners) {
    expect(count == 1, fmt::format("{} racing writes created one key", count.load()));
  }
}

inline void replaces_atomically(const Probe& probe) {
  constexpr std::size_t rounds = 30;
  std::atomic<std::size_t> applied{0};
  probe.write("k", absent, "");
  in_parallel(racers, [&](std::size_t /*racer*/) {
    std::optional<Entry> seen = probe.get("k");
    for (std::size_t round = 0; round < rounds; ++round) {
      expect(seen.has_value(), "an entry went missing while writers raced for it");
      const std::string longer = seen->value + '+';
      PutResult result = probe.put("k", seen->version, longer);
      if (result) {
        ++applied;
        seen = Entry{longer, result.version};
      } else {
        expect(!result.current || result.current->version > seen->version,
               "a conflict showed an entry that is no newer than the one expected");
        seen = std::move(result.current);
      }
    }
  });
  const std::optional<Entry> last = probe.get("k");
  expect(last && last->value.size() == applied, "racing writes both replaced one version, and one was lost");
}

}  // namespace idem::detail::conformance
