// Shows that the checker can fail: switches on one planted bug after another, and looks for a history that
// breaks the expected promise with the bug and none without it.

#include "planted/switch.hpp"
// The switch must come before idem's headers.
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "history.hpp"

namespace {

using namespace idem::sim;

struct Bug {
  std::string_view name;
  std::string_view breaks;
};

constexpr std::array bugs{
#include "bugs.inc"
};

constexpr std::uint64_t most_histories = 200'000;

bool is_caught(std::size_t number) {
  const Bug& bug = bugs.at(number);
  for (std::uint64_t seed = 1; seed <= most_histories; ++seed) {
    active_bug = number;
    const auto violation = History{seed, false}.violation();
    active_bug.reset();
    if (!violation || violation->promise != bug.breaks || History{seed, false}.violation()) continue;
    fmt::print("seed {:>6}  {}\n             {}: {}\n", seed, bug.name, violation->promise, violation->what);
    return true;
  }
  fmt::print("NOT CAUGHT   {}\n", bug.name);
  return false;
}

}  // namespace

int main() {
  std::size_t caught = 0;
  for (std::size_t number = 0; number < bugs.size(); ++number) caught += is_caught(number) ? 1U : 0U;
  fmt::print("{} of {} planted bugs caught\n", caught, bugs.size());
  return caught == bugs.size() ? 0 : 1;
}
