#pragma once

// What `put_many`, `scan` and `wait_for_change` must do.

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <idem/testing/conformance/probe.hpp>

namespace idem::detail::conformance {

/// Sends one batch, in which each value is its key.
inline std::vector<BatchResult> put_batch(const Probe& probe, const std::vector<std::string>& keys,
                                          const std::vector<Version>& expected) {
  std::vector<Write> writes;
  writes.reserve(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) writes.push_back({keys[i], expected[i], keys[i], long_life});
  std::vector<BatchResult> results = probe.store().put_many(writes);
  expect(results.size() == writes.size(), "a batch did not get one answer for each write");
  for (const BatchResult& one : results) {
    if (one.error) std::rethrow_exception(one.error);
  }
  return results;
}

inline void batches_answer_each_write(const Probe& probe) {
  put_batch(probe, {}, {});
  const Version current = probe.write("replaced", absent, "old");
  const Version taken = probe.write("taken", absent, "old");
  const Version newer = probe.write("stale", probe.write("stale", absent, "older"), "old");
  // Out of order, for stores that sort a batch.
  const auto results = put_batch(
      probe,
      {probe.key("taken"), probe.key("new"), probe.key("stale"), probe.key("replaced"), probe.key("gone")},
      {absent, absent, Version{newer.number() - 1}, current, current});
  const auto shows = [](const PutResult& result, Version version) {
    return !result && result.current && result.current->version == version && result.current->value == "old";
  };
  expect(shows(results[0].result, taken) && shows(results[2].result, newer),
         "a conflict in a batch did not show the current entry");
  expect(!results[4].result && !results[4].result.current && !probe.get("gone"),
         "a batch created a missing key");
  expect(results[1].result && results[3].result.version > current,
         "a conflict held up the rest of its batch");
  probe.expect_entry("new", probe.key("new"), results[1].result.version);
  probe.expect_entry("replaced", probe.key("replaced"), results[3].result.version);
  probe.expect_entry("taken", "old", taken);
}

inline void batches_race_atomically(const Probe& probe) {
  std::array<std::atomic<int>, 100> winners{};
  in_parallel(4, [&](std::size_t racer) {
    // Opposite orders, which deadlock a store that locks keys as they come.
    const auto key_at = [&](std::size_t i) { return racer % 2 == 0 ? i : winners.size() - 1 - i; };
    std::vector<std::string> keys(winners.size());
    for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = probe.key(std::to_string(key_at(i)));
    const auto results = put_batch(probe, keys, std::vector<Version>(keys.size()));
    for (std::size_t i = 0; i < keys.size(); ++i) winners[key_at(i)] += results[i].result ? 1 : 0;
  });
  for (const std::atomic<int>& count : winners) {
    expect(count == 1, fmt::format("{} racing batches created one key", count.load()));
  }
}

inline std::map<std::string, Entry, std::less<>> scanned(const Probe& probe, std::string_view name) {
  std::map<std::string, Entry, std::less<>> found;
  probe.store().scan(probe.key(name), [&](std::string_view key, const Entry& entry) {
    found.emplace(key, entry);
    return true;
  });
  return found;
}

inline void scans_by_prefix(const Probe& probe) {
  probe.write("a-expired", absent, "", tolerance);
  const std::vector<std::string> names{"a", "a~", "a!",  "A",  "b", "%", "_",
                                       "*", "?",  "[a]", "\\", "'", "~", "~~"};
  std::vector<Version> versions;
  versions.reserve(names.size());
  for (const std::string& name : names) versions.push_back(probe.write(name, absent, name));
  probe.pass(2 * tolerance);
  for (const std::string& prefix : names) {
    auto found = scanned(probe, prefix);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (!names[i].starts_with(prefix)) continue;
      const auto shown = found.extract(probe.key(names[i]));
      expect(!shown.empty(), fmt::format("a scan for '{}' missed '{}'", prefix, names[i]));
      const Entry& entry = shown.mapped();
      expect(entry.value == names[i] && entry.version == versions[i] && entry.age >= tolerance,
             "a scan showed another value, version or age than the entry has");
    }
    expect(found.empty(), fmt::format("a scan for '{}' showed an expired entry or another prefix", prefix));
  }
}

inline void scans_many_and_stops(const Probe& probe) {
  // More than one page of a store that scans in pages.
  std::vector<std::string> keys(1100);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = probe.key(std::to_string(i));
  expect(scanned(probe, "").empty(), "a scan showed an entry under a prefix that has none");
  put_batch(probe, keys, std::vector<Version>(keys.size()));
  expect(scanned(probe, "").size() == keys.size(), "a long scan missed entries");

  int visits = 0;
  probe.store().scan(probe.key(""), [&](std::string_view key, const Entry& entry) {
    expect(static_cast<bool>(probe.store().put_if({key, entry.version, "visited", long_life})),
           "a scan's visitor could not replace the entry that it was shown");
    return ++visits < 1;
  });
  expect(visits == 1, "a scan went on after its visitor returned false");
}

inline void wakes_waiters(const Probe& probe) {
  using namespace std::chrono_literals;
  const std::string key = probe.key("k");
  const Version first = probe.write("k", absent, "old");
  if (!probe.store().wait_for_change(key, first, 1ms)) throw MissingRefinement("no wait_for_change");
  const auto start = std::chrono::steady_clock::now();
  probe.store().wait_for_change(key, absent, 30s);
  in_parallel(3, [&](std::size_t role) {
    if (role != 0) {
      probe.store().wait_for_change(key, first, 30s);
    } else {
      std::this_thread::sleep_for(20ms);
      probe.write("k", first, "new");
    }
  });
  expect(std::chrono::steady_clock::now() - start < 29s, "a waiter slept through a change");
}

}  // namespace idem::detail::conformance
