#include <string>

#include "support/manual_time.hpp"

namespace idem::test {

TEST_CASE_METHOD(ManualTime, "a wrapped function takes a key, and fingerprints its arguments") {
  const auto charge = idempotent(registry(), [&](const std::string& card, int cents) {
    return fmt::format("{}: {} {}", effect(), card, cents);
  });
  CHECK(charge({"ann", 1}, "visa", 500).value() == "run 1: visa 500");
  CHECK(charge({"ann", 1}, std::string{"visa"}, 500).value() == "run 1: visa 500");
  CHECK(charge({"ann", 1}, "visa", 501).status() == Status::mismatch);
  CHECK(charge({"ann", 2}, "visa", 500).status() == Status::executed);
}

TEST_CASE_METHOD(ManualTime, "a wrapped function can make its key from its arguments") {
  const DedupKey shipped{store, "shipped"};
  const auto ship = idempotent(
      shipped, [](int order, int /*boxes*/) { return key("order", order); },
      [&](int /*order*/, int /*boxes*/) { effect(); });
  CHECK(ship(7, 1).status() == Status::executed);
  CHECK(ship(7, 2).status() == Status::mismatch);
  clock.advance(24h * 365 * 200);
  CHECK(ship(7, 1).status() == Status::replayed);
  CHECK(shipped.contains({"order", 7}));
  CHECK(effect.runs == 1);
}

}  // namespace idem::test
