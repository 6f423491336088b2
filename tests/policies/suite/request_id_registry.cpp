#include <thread>

#include "rig.hpp"

namespace idem::test::suite {

TEST_CASE_METHOD(Rig, "a request runs once and replays", "[suite][P1][P2]") {
  const RequestIdRegistry<> registry{store, scope};
  const auto first = registry.run({"ann", 1}, fingerprint("body"), effect);
  CHECK(first.status() == Status::executed);
  CHECK(first.recorded());
  const auto second = registry.run({"ann", "1"}, fingerprint("body"), effect);
  CHECK(second.status() == Status::replayed);
  CHECK(second.value() == "run 1");
  CHECK(registry.run({"ann", 1}, fingerprint("other"), effect).status() == Status::mismatch);
  CHECK(registry.run({"ann", 1}, effect).status() == Status::mismatch);
  CHECK(effect.runs == 1);
}

TEST_CASE_METHOD(Rig, "results that look like nothing replay unchanged", "[suite][P2]") {
  const RequestIdRegistry<> registry{store, scope};
  const std::string binary{"\0\xff\r\n'\\", 6};
  for (const Status expected : {Status::executed, Status::replayed}) {
    CHECK(registry.run("zero", [&] { return effect(), 0; }).value() == 0);
    CHECK_FALSE(registry.run("false", [&] { return effect(), false; }).value());
    CHECK(registry.run("empty", [&] { return effect().erase(); }).value().empty());
    CHECK(registry.run("binary", [&] { return effect().assign(binary); }).value() == binary);
    CHECK(registry.run("void", [&] { effect(); }).status() == expected);
  }
  CHECK(effect.runs == 5);
}

TEST_CASE_METHOD(Rig, "a result past the limit reaches the first caller only", "[suite]") {
  const RequestIdRegistry<> registry{store, scope, {.max_result_bytes = 1024}};
  const auto of_size = [&](std::size_t size) {
    return registry.run(size, [&] { return effect().assign(size, 'x'); });
  };
  CHECK(of_size(1024).recorded());
  CHECK(of_size(1024).value().size() == 1024);
  const auto large = of_size(1025);
  CHECK(large.value().size() == 1025);
  CHECK_FALSE(large.recorded());
  CHECK(of_size(1025).status() == Status::not_replayable);
  CHECK(effect.runs == 2);
}

TEST_CASE_METHOD(Rig, "a failure lets only the same request retry", "[suite][P1][P2]") {
  const RequestIdRegistry<> registry{store, scope};
  CHECK_THROWS_AS(registry.run("k", fingerprint("body"), throws), Declined);
  CHECK(registry.run("k", fingerprint("other"), effect).status() == Status::mismatch);
  const auto retry = registry.run("k", fingerprint("body"), effect);
  CHECK(retry.value() == "run 1");
  CHECK(retry.attempt() == 2);
}

TEST_CASE_METHOD(Rig, "racing duplicates that wait all get the one result", "[suite][P1]") {
  const RequestIdRegistry<> registry{store, scope, {.wait = patience}};
  std::atomic<int> right{0};
  in_parallel(8, [&](std::size_t /*racer*/) {
    for (int key = 0; key < 20; ++key) {
      right += registry.run(key, [&] { return effect(), key; }).value() == key ? 1 : 0;
    }
  });
  CHECK(effect.runs == 20);
  CHECK(right == 8 * 20);
}

TEST_CASE_METHOD(Rig, "a duplicate that is turned away leaves the claim standing", "[suite][P1]") {
  const RequestIdRegistry<> registry{store, scope};
  auto running = registry.begin<std::string>("k");
  CHECK(registry.begin<std::string>("k").outcome->status() == Status::in_progress);
  const auto third = registry.run("k", effect);
  CHECK(third.status() == Status::in_progress);
  CHECK((third.retry_after() > 0s && third.retry_after() <= default_lease));

  std::jthread{[&] { static_cast<void>(running.claim->complete("from another thread")); }}.join();
  CHECK(registry.run("k", effect).value() == "from another thread");
}

TEST_CASE_METHOD(Rig, "a slow handler keeps its claim", "[suite][P3]") {
  constexpr Duration lease = 300ms;
  const RequestIdRegistry<> registry{store, scope, {.lease = lease}};
  const auto slow = registry.run("k", [&] {
    std::this_thread::sleep_for(2 * lease);
    CHECK(eventually([&] { return registry.run("k", effect).status() == Status::in_progress; }));
    return effect();
  });
  CHECK(slow.recorded());
  CHECK(effect.runs == 1);
}

TEST_CASE_METHOD(Rig, "a vanished holder leaves doubt, not a free key", "[suite][P4][schedule1]") {
  const auto vanished = lapsed_claim("k", fingerprint("body"));
  CHECK(rival().run("k", fingerprint("body"), effect).status() == Status::in_doubt);
  const auto rerunning = rival({.on_doubt = OnDoubt::rerun});
  CHECK(rerunning.run("k", fingerprint("other"), effect).status() == Status::mismatch);
  CHECK(effect.runs == 0);
  CHECK(rerunning.run("k", fingerprint("body"), effect).attempt() == 2);
  CHECK(effect.runs == 1);
}

TEST_CASE_METHOD(Rig, "a late holder completes while nobody has taken over", "[suite][schedule2]") {
  auto late = lapsed_claim("k");
  const Version before = rival().inspect("k")->version;
  CHECK(rival().run("k", effect).status() == Status::in_doubt);
  CHECK(rival().inspect("k")->version == before);
  CHECK(late.complete("late").recorded());
  CHECK(rival().run("k", effect).value() == "late");
}

TEST_CASE_METHOD(Rig, "a late holder never recreates a record that is gone", "[suite][schedule2]") {
  auto late = lapsed_claim("k");
  REQUIRE(rival().forget("k"));
  scheduler.advance(brief);
  CHECK_FALSE(late.complete("late").recorded());
  CHECK_FALSE(rival().inspect("k"));
}

TEST_CASE_METHOD(Rig, "a takeover that loses to the holder's completion replays", "[suite][P1]") {
  auto late = lapsed_claim("k");
  sound.on_write(Fault::none, [&] { CHECK(late.complete("x").recorded()); });
  CHECK(rival({.on_doubt = OnDoubt::rerun}).run("k", effect).value() == "x");
  CHECK(effect.runs == 0);
}

TEST_CASE_METHOD(Rig, "a takeover that fails returns the key to doubt", "[suite][schedule3]") {
  const auto vanished = lapsed_claim("k");
  CHECK_THROWS_AS(rival({.on_doubt = OnDoubt::rerun}).run("k", throws), Declined);
  CHECK(rival().run("k", effect).status() == Status::in_doubt);
}

TEST_CASE_METHOD(Rig, "a superseded holder cannot change the record", "[suite][P3]") {
  auto old = lapsed_claim("k");
  const std::stop_token stop = old.attempt().stop_token();
  const auto successor = rival({.lease = 1h, .on_doubt = OnDoubt::rerun}).begin<std::string>("k");
  const Version taken = rival().inspect("k")->version;

  scheduler.advance(brief / 2);
  CHECK(stop.stop_requested());
  SECTION("by completing") { CHECK_FALSE(old.complete("stale").recorded()); }
  SECTION("by failing") { CHECK_FALSE(old.fail()); }
  SECTION("by being dropped") { const auto dropped = std::move(old); }
  CHECK(events.count(EventKind::lease_lost) == 1);
  CHECK(rival().inspect("k")->version == taken);
}

TEST_CASE_METHOD(Rig, "a caller whose clock is fast cannot take a live claim", "[suite][P7]") {
  const auto live = rival({.lease = 2min}).begin<std::string>("k");
  clock.advance(3min);
  CHECK(unlucky({.lease = 2min, .on_doubt = OnDoubt::rerun}).run("k", effect).status() ==
        Status::in_progress);
}

TEST_CASE_METHOD(Rig, "a key is free again after its retention", "[suite]") {
  const RequestIdRegistry<> registry{store, scope, {.retention = brief}};
  CHECK(registry.run("k", effect).value() == "run 1");
  CHECK(eventually([&] { return registry.run("k", effect).value() == "run 2"; }));
}

TEST_CASE_METHOD(Rig, "a nested call on the same key does not wait for itself", "[suite][schedule12]") {
  const RequestIdRegistry<> registry{store, scope, {.wait = forever}};
  const auto outer = registry.run("k", [&] { return registry.run("k", effect).status(); });
  CHECK(outer.value() == Status::in_progress);
}

TEST_CASE_METHOD(Rig, "a retry after a crash reuses the finished steps", "[suite]") {
  auto crashed = lapsed_claim("k");
  CHECK(crashed.attempt().step("charge", effect) == "run 1");
  const auto registry = rival({.wait = patience, .on_doubt = OnDoubt::rerun});
  const auto resumed = registry.run("k", [&](Attempt& attempt) {
    const std::string charged = attempt.step("charge", effect);
    return charged + ", " + attempt.step("ship", effect);
  });
  CHECK(resumed.value() == "run 1, run 2");
}

TEST_CASE_METHOD(Rig, "a batch claims new keys and answers the others", "[suite]") {
  const RequestIdRegistry<> registry{store, scope};
  REQUIRE(registry.run("done", effect));
  const std::vector<Request> requests{{"new"}, {"done"}, {"done", fingerprint(1)}, {"new"}, {"also new"}};
  auto begun = registry.begin_many<std::string>(requests);
  CHECK(begun[1].outcome->value() == "run 1");
  CHECK(begun[2].outcome->status() == Status::mismatch);
  CHECK(begun[3].outcome->status() == Status::in_progress);

  std::vector<Completion<std::string>> completions;
  completions.push_back({std::move(begun[0].claim.value()), "first"});
  completions.push_back({std::move(begun[4].claim.value()), "second"});
  for (const auto& outcome : registry.complete_many(std::move(completions))) CHECK(outcome.recorded());
  CHECK(registry.run("new", effect).value() == "first");
  CHECK(registry.run("also new", effect).value() == "second");
}

}  // namespace idem::test::suite
