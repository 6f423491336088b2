#include <exception>
#include <string>
#include <vector>

#include "support/manual_time.hpp"

namespace idem::test {

TEST_CASE_METHOD(ManualTime, "a claim ends once, in one of four ways") {
  Claim<std::string> claim = *registry().begin<std::string>("k").claim;
  const auto retry = [&] { return registry().run("k", effect).status(); };
  SECTION("complete") { CHECK((claim.complete("x").recorded() && retry() == Status::replayed)); }
  SECTION("fail") { CHECK((claim.fail() && retry() == Status::executed)); }
  SECTION("fail with an exception that means doubt") {
    CHECK((claim.fail(std::make_exception_ptr(OutcomeUnknown{"timeout"})) && retry() == Status::in_doubt));
  }
  SECTION("dropped") {
    static_cast<void>(Claim<std::string>{std::move(claim)});
    CHECK(retry() == Status::in_doubt);
  }
  // NOLINTBEGIN(bugprone-use-after-move): that is the mistake under test
  CHECK_REFUSED(claim.complete("again"), InvalidArgument, "already ended");
  CHECK_REFUSED(claim.fail(), InvalidArgument, "already ended");
  // NOLINTEND(bugprone-use-after-move)
}

TEST_CASE_METHOD(ManualTime, "a claim keeps its own copy of the call's labels") {
  auto begun = registry().begin("k", {}, {.trace_id = std::string(40, 't'), .note = std::string(40, 'n')});
  scheduler.advance(1min);
  CHECK(begun.claim->fail());
  CHECK(registry().inspect("k")->trace_id == std::string(40, 't'));
  CHECK(registry().inspect("k")->note == std::string(40, 'n'));
}

TEST_CASE_METHOD(ManualTime, "one request's trouble does not spoil its batch") {
  REQUIRE(store.put_if("req:pay:damaged", absent, "?", forever));
  make_doubt("doubted");
  for (const Fault fault : {Fault::refuse, Fault::lose_reply}) network.on_write(fault);
  const std::vector<Request> requests{{"refused"}, {"unanswered"}, {"damaged"},
                                      {"doubted"}, {"refused"},    {"fine"}};
  const auto begun = unlucky({.wait = 1h}).begin_many<std::string>(requests);
  CHECK((detail::holds<StoreError>(begun[0].error) && detail::holds<StoreError>(begun[4].error)));
  CHECK(begun[1].claim);
  CHECK(detail::holds<UnreadableRecord>(begun[2].error));
  CHECK(begun[3].outcome->status() == Status::in_doubt);
  CHECK(begun[5].claim);
  CHECK(registry().begin_many({}).empty());
}

TEST_CASE_METHOD(ManualTime, "complete_many gives each claim the ending that complete would") {
  const auto payments = unlucky({.max_result_bytes = 10});
  std::vector<Completion<std::string>> completions;
  for (const char* const key : {"unanswered", "renewed", "failed", "forgotten", "far too large"}) {
    completions.push_back({*payments.begin<std::string>(key).claim, key});
  }
  completions.push_back({*registry().begin<std::string>("another policy's").claim, "other"});
  network.begin_outage(Fault::lose_reply);
  scheduler.advance(10s);
  network.end_outage();
  completions[2].claim.attempt().fail();
  REQUIRE(registry().forget("forgotten"));
  network.on_write(Fault::lose_reply);

  std::vector<bool> recorded;
  for (const auto& outcome : payments.complete_many(std::move(completions))) {
    CHECK_FALSE(outcome.value().empty());
    recorded.push_back(outcome.recorded());
  }
  CHECK(recorded == std::vector{true, true, false, false, false, true});
  CHECK(payments.run("renewed", effect).value() == "renewed");
  CHECK(payments.inspect("failed")->state == RecordState::failed);
  CHECK_FALSE(payments.inspect("forgotten"));
  CHECK(payments.run("far too large", effect).status() == Status::not_replayable);
}

TEST_CASE_METHOD(ManualTime,
                 "a claim that has already ended does not cost the rest of its batch their results") {
  const auto payments = registry();
  std::vector<Completion<int>> completions;
  completions.push_back({*payments.begin<int>("ended").claim, 1});
  completions.push_back({*payments.begin<int>("open").claim, 2});
  completions.front().claim.fail();
  CHECK_REFUSED(payments.complete_many(std::move(completions)), InvalidArgument, "already ended");
  CHECK(payments.begin<int>("open").outcome->value() == 2);
}

}  // namespace idem::test
