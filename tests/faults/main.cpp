// Breaks real servers and worker processes while duplicates are being sent, and counts the effects.
//
//   faults            every scenario
//   faults <text>     those whose name contains the text, such as "postgres" or "killed"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "scenarios.hpp"

namespace idem::test::faults {

class Report {
 public:
  void run(const Scenario& scenario) {
    const auto start = std::chrono::steady_clock::now();
    bool passed = false;
    try {
      const Totals totals = scenario.run();
      passed = scenario.must_repeat ? totals.repeated_effects > 0
                                    : totals.repeated_effects + totals.broken_promises == 0;
      fmt::print(row, scenario.name, totals.faults, totals.requests, totals.errors, totals.in_doubt,
                 totals.repeated_effects, totals.slowest_store_call_ms,
                 (std::chrono::steady_clock::now() - start) / std::chrono::seconds{1},
                 !passed                ? "FAILED"
                 : scenario.must_repeat ? "ok, as a control"
                                        : "ok");
      if (!passed) fmt::print("{}", totals.log);
      if (!scenario.must_repeat) add(totals);
    } catch (const std::exception& error) {
      fmt::print("{} FAILED: {}\n", scenario.name, error.what());
    }
    ++scenarios_;
    failures_ += passed ? 0 : 1;
    (void)std::fflush(stdout);
  }

  static void print_heading() {
    fmt::print(row, "scenario", "faults", "requests", "errors", "in doubt", "repeated", "slowest ms", "s",
               "");
  }

  /// True if something ran and all is well.
  [[nodiscard]] bool conclude() const {
    fmt::print(
        "real faults: {} scenarios, {} failed; {} faults, {} requests, {} calls, {} left in doubt, {} "
        "repeated effects, {} broken promises\n",
        scenarios_, failures_, sum_.faults, sum_.requests, sum_.calls, sum_.in_doubt, sum_.repeated_effects,
        sum_.broken_promises);
    return scenarios_ > 0 && failures_ == 0;
  }

 private:
  static constexpr const char* row = "{:<50} {:>6} {:>8} {:>6} {:>8} {:>8} {:>10} {:>3}  {}\n";

  void add(const Totals& totals) {
    for (const auto count : {&Totals::faults, &Totals::requests, &Totals::calls, &Totals::in_doubt,
                             &Totals::repeated_effects, &Totals::broken_promises}) {
      sum_.*count += totals.*count;
    }
  }

  Totals sum_;
  int scenarios_ = 0;
  int failures_ = 0;
};

}  // namespace idem::test::faults

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only printing can throw
  using namespace idem::test::faults;
  const std::string wanted = argc > 1 ? argv[1] : "";
  Report report;
  Report::print_heading();
  for (const auto& table : {redis_scenarios(), sql_scenarios()}) {
    for (const Scenario& scenario : table) {
      if (scenario.name.contains(wanted)) report.run(scenario);
    }
  }
  return report.conclude() ? 0 : 1;
}
