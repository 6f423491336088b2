#include <chrono>

#include <idem/core/gamble.hpp>

#include "support/catch.hpp"

namespace idem::test {
namespace {

int chances_taken(detail::Gamble& gamble, int chances, bool winning) {
  int taken = 0;
  for (int i = 0; i < chances; ++i) {
    if (!gamble.worth_taking()) continue;
    ++taken;
    gamble.settle(winning);
  }
  return taken;
}

}  // namespace

TEST_CASE("a gamble that never pays is seldom taken, and is taken again once it does") {
  detail::Gamble gamble;
  CHECK(chances_taken(gamble, 100, true) == 100);
  CHECK(chances_taken(gamble, 100'000, false) < 120);
  CHECK(chances_taken(gamble, 1024, true) > 0);
  CHECK(chances_taken(gamble, 100, true) == 100);
}

TEST_CASE("a busy wait ends with its condition or its limit, and is skipped after losses") {
  detail::Gamble gamble;
  int looks = 0;
  CHECK(gamble.spin_until(std::chrono::minutes{1}, [&] { return ++looks == 3; }));
  CHECK(looks == 3);
  for (int i = 0; i < 2; ++i)
    CHECK_FALSE(gamble.spin_until(std::chrono::microseconds{10}, [] { return false; }));
  CHECK_FALSE(gamble.spin_until(std::chrono::minutes{1}, [] { return true; }));
}

}  // namespace idem::test
