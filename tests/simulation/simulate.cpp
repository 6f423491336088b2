// Runs simulated histories and checks each against the promises.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "history.hpp"

namespace {

using namespace idem::sim;

struct Finding {
  std::uint64_t first_seed = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t histories = 0;
};
using Findings = std::map<std::string, Finding>;

Findings explore(std::uint64_t first_seed, std::uint64_t count, std::uint64_t threads) {
  Findings findings;
  std::mutex mutex;
  std::atomic<std::uint64_t> started{0};
  const auto work = [&] {
    for (std::uint64_t n = started++; n < count; n = started++) {
      const History history{first_seed + n, false};
      if (!history.violation()) continue;
      const std::lock_guard lock{mutex};
      Finding& finding =
          findings[fmt::format("{}: {}", history.violation()->promise, history.violation()->what)];
      finding = {std::min(finding.first_seed, first_seed + n), finding.histories + 1};
    }
  };
  std::vector<std::jthread> helpers;
  for (; threads > 1; --threads) helpers.emplace_back(work);
  work();
  helpers.clear();
  return findings;
}

bool report_situations() {
  bool all_reached = true;
  for (const auto& [name, count] : situations()) {
    fmt::print("{:>10}  {}{}\n", count.load(), name, count == 0 ? "  <- NEVER REACHED" : "");
    all_reached &= count != 0;
  }
  return all_reached;
}

/// A seed is only worth printing if it gives the same history again.
bool repeatable(std::uint64_t first_seed) {
  for (std::uint64_t seed = first_seed; seed < first_seed + 50; ++seed) {
    if (const std::string first = narrate(seed); first != narrate(seed)) {
      fmt::print("Seed {} gives two different histories\n", seed);
      return false;
    }
  }
  return true;
}

bool simulate(std::uint64_t count, std::uint64_t first_seed, std::uint64_t threads) {
  const auto start = std::chrono::steady_clock::now();
  const Findings findings = explore(first_seed, count, threads);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  const bool thorough = report_situations();
  if (!findings.empty()) fmt::print("\n{}\n", narrate(findings.begin()->second.first_seed));
  std::uint64_t broken = 0;
  for (const auto& [what, finding] : findings) {
    fmt::print("{} histories break {}. See: idem_simulate trace {}\n", finding.histories, what,
               finding.first_seed);
    broken += finding.histories;
  }
  const bool deterministic = repeatable(first_seed);
  fmt::print("{} histories from seed {} in {:.1f} s: {} broke a promise\n", count, first_seed, took.count(),
             broken);
  return broken == 0 && thorough && deterministic;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> args(argv + 1, argv + argc);
  const auto number = [&](std::size_t at, std::optional<std::uint64_t> otherwise = std::nullopt) {
    return at < args.size() ? idem::detail::parse_number<std::uint64_t>(args[at]) : otherwise;
  };
  if (args.size() == 2 && args[0] == "trace" && number(1)) {
    fmt::print("{}", narrate(*number(1)));
    return 0;
  }
  if (args.size() <= 3 && number(0) && number(1, 1) && number(2, 1))
    return simulate(*number(0), *number(1, 1), *number(2, 1)) ? 0 : 1;
  fmt::print(
      stderr,
      "Usage: idem_simulate <histories> [<first seed> [<threads>]]\n       idem_simulate trace <seed>\n");
  return 2;
}
