#pragma once

#include <algorithm>
#include <array>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include <idem/store/any_store.hpp>
#include <idem/testing/conformance/expiry.hpp>
#include <idem/testing/conformance/refinements.hpp>
#include <idem/testing/conformance/writes.hpp>
#include <idem/testing/manual_clock.hpp>

namespace idem::testing {

/// Settings of `check_conformance`.
struct ConformanceOptions {
  /// The clock that the store reads. Without one, the kit sleeps for about a second in all.
  ManualClock* clock = nullptr;
};

/// What `check_conformance` found. True if nothing failed.
struct [[nodiscard]] ConformanceReport {
  struct Failure {
    std::string_view check;
    std::string problem;
  };

  explicit operator bool() const noexcept { return failures.empty(); }
  [[nodiscard]] bool failed(std::string_view check) const noexcept {
    return std::any_of(failures.begin(), failures.end(),
                       [&](const Failure& one) { return one.check == check; });
  }

  std::vector<std::string_view> passed;
  /// Checks of refinements that the store does not have.
  std::vector<std::string_view> not_applicable;
  std::vector<Failure> failures;
};

/// What fmt prints: the counts, then a line for each check that did not pass.
inline std::string to_string(const ConformanceReport& report) {
  std::string text = fmt::format("{} checks passed, {} failed", report.passed.size(), report.failures.size());
  for (const auto& [check, problem] : report.failures) text += fmt::format("\nFAILED {}: {}", check, problem);
  for (const std::string_view check : report.not_applicable)
    text += fmt::format("\nnot applicable: {}", check);
  return text;
}

/// Holds a store to the contract in <idem/store/store.hpp>, with each refinement that it has but
/// transactions. It writes only under fresh random keys that start with "conformance:" and soon expire.
inline ConformanceReport check_conformance(const AnyStore& store, const ConformanceOptions& options = {}) {
  using namespace detail::conformance;
  struct Check {
    std::string_view name;
    void (*run)(const Probe&);
  };
  constexpr auto checks = std::to_array<Check>({
      {"reads what was written", reads_what_was_written},
      {"refuses other versions", refuses_other_versions},
      {"versions rise", versions_rise},
      {"keeps keys apart", keeps_keys_apart},
      {"keeps the longest keys apart", keeps_longest_keys_apart},
      {"keeps any bytes", keeps_any_bytes},
      {"creates atomically", creates_atomically},
      {"replaces atomically", replaces_atomically},
      {"expires entries", expires_entries},
      {"versions rise across expiry", versions_rise_across_expiry},
      {"takes the ttl from the last write", takes_ttl_from_last_write},
      {"tells the age", tells_age},
      {"batches answer each write", batches_answer_each_write},
      {"batches race atomically", batches_race_atomically},
      {"scans by prefix", scans_by_prefix},
      {"scans many and stops", scans_many_and_stops},
      {"wakes waiters", wakes_waiters},
  });
  ConformanceReport report;
  for (const Check& check : checks) {
    try {
      check.run(Probe{*store.erased(), options.clock});
      report.passed.push_back(check.name);
    } catch (const detail::MissingRefinement&) {
      report.not_applicable.push_back(check.name);
    } catch (const std::exception& error) {
      report.failures.push_back({check.name, error.what()});
    }
  }
  return report;
}

}  // namespace idem::testing

template <>
struct fmt::formatter<idem::testing::ConformanceReport> : idem::detail::ToStringFormatter {};
