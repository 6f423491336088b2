#include <string>

#include "support/manual_time.hpp"

namespace idem::test {

TEST_CASE_METHOD(ManualTime, "a retry reuses the steps that finished") {
  const auto order = [&](Attempt& attempt) {
    attempt.step("reserve", [&] { effect(); });
    const std::string charged = attempt.step("charge", effect);
    CHECK(attempt.step("charge", effect) == charged);
    if (attempt.number() < 3) attempt.step("ship", throws);
    return charged + ", " + attempt.step("ship", effect);
  };
  CHECK_THROWS_AS(registry().run("k", order), Declined);
  CHECK_THROWS_AS(registry().run("k", order), Declined);
  CHECK(registry().inspect("k")->steps == std::vector<std::string>{"reserve", "charge"});
  CHECK(registry().run("k", order).value() == "run 2, run 3");
  CHECK(registry().inspect("k")->steps.empty());
}

TEST_CASE_METHOD(ManualTime, "renewals and steps do not undo each other", "[P3]") {
  auto begun = registry().begin<std::string>("k");
  Attempt& attempt = begun.claim->attempt();
  for (int step = 0; step < 5; ++step) {
    attempt.step(std::to_string(step), effect);
    scheduler.advance(step * 20s);
  }
  CHECK(registry().inspect("k")->steps.size() == 5);
  CHECK(registry().inspect("k")->state == RecordState::processing);
  CHECK_FALSE(attempt.stop_token().stop_requested());
  CHECK(begun.claim->complete("x").recorded());
}

TEST_CASE_METHOD(ManualTime, "a step in doubt leaves the key in doubt, even if the handler hides it",
                 "[P4]") {
  const auto hides = [](Attempt& attempt) {
    CHECK_THROWS_AS(attempt.step("charge", times_out), OutcomeUnknown);
    return throws();
  };
  CHECK_THROWS_AS(registry().run("k", hides), Declined);
  CHECK(registry().run("k", effect).status() == Status::in_doubt);
}

TEST_CASE_METHOD(ManualTime, "no step runs while the one before it is unsaved", "[P6]") {
  auto begun = unlucky().begin<std::string>("k");
  network.begin_outage();
  CHECK(begun.claim->attempt().step("charge", effect) == "run 1");
  CHECK_THROWS_AS(begun.claim->attempt().step("ship", effect), StoreError);
  network.end_outage();
  CHECK(begun.claim->fail());
  CHECK(registry().run("k", [&](Attempt& retry) { return retry.step("charge", effect); }).value() == "run 1");
  CHECK(effect.runs == 1);
}

TEST_CASE_METHOD(ManualTime, "a holder that was superseded during a pause runs no further step", "[P3]") {
  auto paused = registry().begin<std::string>("k");
  clock.advance(31s);
  const auto charge = [&](Attempt& attempt) { return attempt.step("charge", effect); };
  CHECK(registry({.on_doubt = OnDoubt::rerun}).run("k", charge));
  CHECK_REFUSED(charge(paused.claim->attempt()), OutcomeUnknown, "claim was lost");
  CHECK(effect.runs == 1);
}

TEST_CASE_METHOD(ManualTime, "steps share the result limit, and one past it does not run twice") {
  const auto two_steps = [&](Attempt& attempt) {
    for (const char* const name : {"fits", "too much"}) {
      CHECK(attempt.step(name, [&] { return effect().assign(600, 'x'); }).size() == 600);
    }
    throws();
  };
  CHECK_THROWS_AS(registry({.max_result_bytes = 1024}).run("k", two_steps), Declined);
  auto retry = registry().begin("k");
  CHECK(retry.claim->attempt().step("fits", effect).size() == 600);
  CHECK_REFUSED(retry.claim->attempt().step("too much", effect), NoValue, "not_replayable");
  CHECK_REFUSED(retry.claim->attempt().step("", effect), InvalidArgument, "empty");
  CHECK(effect.runs == 2);
}

TEST_CASE_METHOD(ManualTime, "a step that reports failure by value is not saved") {
  const auto order = [&](Attempt& attempt) {
    return attempt.step("charge", [&] {
      if (attempt.number() > 1) return effect();
      attempt.fail("no line to the bank");
      return std::string{"error"};
    });
  };
  CHECK(registry().run("k", order).value() == "error");
  CHECK(registry().run("k", order).value() == "run 1");
}

}  // namespace idem::test
