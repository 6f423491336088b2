// The claim protocol on a network that refuses, loses and delays.

#include "rig.hpp"

namespace idem::test::suite {

TEST_CASE_METHOD(Rig, "no handler runs while the store is down", "[suite][P6]") {
  network.begin_outage(GENERATE(Fault::refuse, Fault::lose_request, Fault::lose_reply, Fault::delay));
  CHECK_THROWS_AS(unlucky().run("k", effect), StoreError);
  CHECK(effect.runs == 0);
  CHECK(network.land_delayed() <= 1);
}

TEST_CASE_METHOD(Rig, "a result outlives a store that fails after the handler", "[suite][P6]") {
  const auto outcome = unlucky().run("k", [&] {
    network.begin_outage();
    return effect();
  });
  CHECK(outcome.value() == "run 1");
  CHECK_FALSE(outcome.recorded());
  CHECK(events.count(EventKind::not_recorded) == 1);
  CHECK(rival().run("k", effect).status() == Status::in_progress);
}

TEST_CASE_METHOD(Rig, "an unanswered claim or completion is resent and applies once", "[suite][P10]") {
  const Fault fault = GENERATE(Fault::lose_request, Fault::lose_reply, Fault::delay);
  if (GENERATE(false, true)) network.on_write(Fault::none);
  network.on_write(fault);
  const auto outcome = unlucky().run("k", effect);
  CHECK(outcome.recorded());
  CHECK(outcome.attempt() == 1);
  CHECK(network.land_delayed() == 0);
  CHECK(rival().run("k", effect).value() == "run 1");
}

TEST_CASE_METHOD(Rig, "a resent claim does not mistake a rival's for its own", "[suite][P10]") {
  network.on_write(Fault::lose_request, [&] { CHECK(rival().run("k", effect)); });
  CHECK(unlucky().run("k", effect).status() == Status::replayed);
  CHECK(effect.runs == 1);
}

TEST_CASE_METHOD(Rig, "a completion adopts the version of an unanswered renewal", "[suite][schedule6]") {
  auto begun = unlucky().begin<std::string>("k");
  const Version claimed = rival().inspect("k")->version;
  network.on_write(Fault::lose_reply);
  renew();
  REQUIRE(rival().inspect("k")->version > claimed);
  CHECK(begun.claim->complete("x").recorded());
  CHECK(rival().run("k", effect).value() == "x");
}

TEST_CASE_METHOD(Rig, "a delayed renewal never undoes a completion", "[suite][schedule6]") {
  auto begun = unlucky().begin<std::string>("k");
  network.on_write(Fault::delay);
  renew();
  REQUIRE(network.writes() == 2);
  CHECK(begun.claim->complete("x").recorded());
  CHECK(network.land_delayed() == 0);
  CHECK(rival().run("k", effect).value() == "x");
}

TEST_CASE_METHOD(Rig, "a claim survives one failed renewal, and is stopped when all fail", "[suite][P3]") {
  auto begun = unlucky().begin<std::string>("k");
  const std::stop_token stop = begun.claim->attempt().stop_token();
  network.on_write(GENERATE(Fault::refuse, Fault::lose_request, Fault::lose_reply));
  scheduler.advance(2 * default_lease);
  CHECK_FALSE(stop.stop_requested());

  network.begin_outage();
  scheduler.advance(default_lease * 5 / 6);
  CHECK(stop.stop_requested());
  CHECK(events.count(EventKind::lease_lost) == 1);
}

TEST_CASE_METHOD(Rig, "a delayed claim cannot haunt a key that was forgotten", "[suite][schedule5]") {
  network.on_write(Fault::delay);
  CHECK(unlucky().run("k", effect).recorded());
  CHECK(rival().forget("k"));
  CHECK(network.land_delayed() == 0);
  CHECK_FALSE(rival().inspect("k"));
}

TEST_CASE_METHOD(Rig, "a delayed claim cannot haunt a key whose retention has ended", "[suite][schedule5]") {
  network.on_write(Fault::delay);
  CHECK(unlucky({.retention = brief}).run("k", effect).recorded());
  CHECK(eventually([&] { return !rival().inspect("k"); }));
  CHECK(network.land_delayed() == 0);
}

}  // namespace idem::test::suite
