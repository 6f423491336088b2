#include <stop_token>
#include <string>

#include "support/manual_time.hpp"

namespace idem::test {

TEST_CASE_METHOD(ManualTime, "a crash is in progress for its lease, then in doubt for its retention",
                 "[P4][schedule1]") {
  const auto crashed = registry().begin<std::string>("k");
  clock.advance(29s);
  const auto early = registry().run("k", effect);
  CHECK(early.status() == Status::in_progress);
  CHECK(early.retry_after() == 1s);
  clock.advance(2s);
  CHECK(registry().run("k", effect).status() == Status::in_doubt);

  SECTION("unless a caller reruns") {
    CHECK(registry({.on_doubt = OnDoubt::rerun}).run("k", effect).attempt() == 2);
  }
  SECTION("and free after that") {
    clock.advance(24h - 1s - 1us);
    CHECK(registry().run("k", effect).status() == Status::in_doubt);
    clock.advance(1us);
    CHECK(registry().run("k", effect).attempt() == 1);
  }
  CHECK(effect.runs == 1);
}

TEST_CASE_METHOD(ManualTime, "the holder's lease counts, not the reader's", "[P7]") {
  const auto held = registry({.lease = 1h}).begin<std::string>("k");
  clock.advance(59min);
  CHECK(registry({.lease = 1s, .on_doubt = OnDoubt::rerun}).run("k", effect).status() == Status::in_progress);
}

TEST_CASE_METHOD(ManualTime, "a lease renews three times in its length, until the handler ends", "[P3]") {
  const auto slow = unlucky({.retention = 1min}).run("k", [&](Attempt& attempt) {
    for (int second = 0; second < 600; ++second) {
      scheduler.advance(1s);
      REQUIRE(registry().inspect("k")->state == RecordState::processing);
    }
    return attempt.stop_token().stop_requested();
  });
  CHECK_FALSE(slow.value());
  CHECK(slow.recorded());
  scheduler.advance(1h);
  CHECK(network.writes() == 1 + 60 + 1);
}

TEST_CASE_METHOD(ManualTime, "a holder is asked to stop before anyone may take over", "[P3]") {
  auto begun = unlucky().begin<std::string>("k");
  const std::stop_token stop = begun.claim->attempt().stop_token();
  scheduler.advance(GENERATE(0s, 9s, 11s, 95s));
  network.begin_outage(GENERATE(Fault::refuse, Fault::lose_request, Fault::delay));
  for (int step = 0; step < 300 && !stop.stop_requested(); ++step) scheduler.advance(100ms);
  CHECK(stop.stop_requested());
  CHECK(registry().run("k", effect).retry_after() >= 5s);

  network.end_outage();
  CHECK(begun.claim->complete("finished after all").recorded());
}

TEST_CASE_METHOD(ManualTime, "a holder that wakes from a long pause learns of it at once", "[P3]") {
  const auto begun = registry().begin<std::string>("k");
  clock.advance(31s);
  CHECK(begun.claim->attempt().stop_token().stop_requested());
}

TEST_CASE_METHOD(ManualTime, "a holder whose record has expired does not write it again", "[schedule2]") {
  auto begun = registry({.retention = 1min}).begin<std::string>("k");
  clock.advance(2min);
  scheduler.advance(1s);
  CHECK_FALSE(begun.claim->complete("late").recorded());
  CHECK_FALSE(store.get("req:pay:k"));
}

TEST_CASE_METHOD(ManualTime, "a duplicate waits as long as it was told to") {
  const auto running = registry().begin<std::string>("k");
  CHECK(registry({.wait = 45s}).run("k", effect).status() == Status::in_progress);
  CHECK(clock.now() == 45s);
  CHECK(registry({.wait = 45s}).run("k", effect, {.wait = 2s}).status() == Status::in_progress);
  CHECK(clock.now() == 47s);
}

TEST_CASE_METHOD(ManualTime, "a waiting duplicate acts on how the holder ends") {
  auto running = registry().begin<std::string>("k");
  const auto after = [&](const testing::FaultyStore::Hook& ending) {
    network.on_read(Fault::none, ending);
    return unlucky({.wait = 1h}).run("k", effect);
  };
  SECTION("with a result") {
    CHECK(after([&] { REQUIRE(running.claim->complete("x")); }).value() == "x");
  }
  SECTION("with a failure") {
    CHECK(after([&] { running.claim->fail(); }).value() == "run 1");
  }
  SECTION("in doubt") {
    CHECK(after([&] { running.claim.reset(); }).status() == Status::in_doubt);
  }
  CHECK(clock.now() < 1s);
}

TEST_CASE_METHOD(ManualTime, "a write is not resent once the grace period is over", "[P10]") {
  const DedupKey<> likes{network, "likes", manual(DedupOptions{.retention = 1s})};
  network.on_write(Fault::lose_reply, [&] { clock.advance(2 * default_grace); });
  CHECK_THROWS_AS(likes.insert("k"), OutcomeUnknown);
  CHECK(network.writes() == 1);
}

TEST_CASE_METHOD(ManualTime, "a delayed insert is called a duplicate only if it can never land", "[P10]") {
  const DedupKey<> likes{network, "likes", manual(DedupOptions{.retention = 1h})};
  REQUIRE(likes.insert("k"));
  const bool outlasts_delay = GENERATE(true, false);
  clock.advance(1h - default_grace - (outlasts_delay ? 1us : 0us));
  network.on_write(Fault::delay);
  if (outlasts_delay) {
    CHECK_FALSE(likes.insert("k"));
  } else {
    CHECK_THROWS_AS(likes.insert("k"), OutcomeUnknown);
  }
  clock.advance(default_grace);
  CHECK(network.land_delayed() == (outlasts_delay ? 0U : 1U));
}

TEST_CASE_METHOD(ManualTime, "a completion outlasts a few refusals", "[P6]") {
  for (const Fault fault : {Fault::none, Fault::refuse, Fault::lose_request, Fault::refuse})
    network.on_write(fault);
  CHECK(unlucky().run("k", effect).recorded());
}

}  // namespace idem::test
