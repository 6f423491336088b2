#include <string>

#include "support/manual_time.hpp"

namespace idem::test {
namespace {

/// After a replay, the thread's next call starts with a look.
struct AfterReplay : ManualTime {
  void replay() {
    for (int call = 0; call < 2; ++call) REQUIRE(RequestIdRegistry{memory, "other"}.run("k", [] {}));
  }
};

}  // namespace

TEST_CASE_METHOD(AfterReplay, "in a run of duplicates, each gets its own result, attempt and event", "[P2]") {
  CHECK_THROWS_AS(registry().run("k", throws), Declined);
  REQUIRE(registry().run("k", [] { return 7; }));
  events.take();
  replay();
  const Outcome<int> outcome = registry().run("k", [] { return 8; });
  CHECK(outcome.status() == Status::replayed);
  CHECK(outcome.value() == 7);
  CHECK(outcome.recorded());
  CHECK(outcome.attempt() == 2);
  CHECK(events.lines().at(0).key == "k");
  CHECK(events.take() == "replayed");
}

TEST_CASE_METHOD(AfterReplay, "after a duplicate, any other call is answered as usual", "[P2]") {
  REQUIRE(registry().run("done", fingerprint(1), effect));
  auto running = registry().begin<std::string>("running");
  const auto status_of = [&](const Key& key, const Fingerprint& content) {
    replay();
    return registry().run(key, content, effect).status();
  };
  CHECK(status_of("done", fingerprint(2)) == Status::mismatch);
  CHECK(status_of("done", {}) == Status::mismatch);
  CHECK(status_of("running", {}) == Status::in_progress);
  CHECK(status_of("new", {}) == Status::executed);
  CHECK(running.claim->complete("x").recorded());
  clock.advance(24h);
  CHECK(status_of("done", fingerprint(1)) == Status::executed);
}

TEST_CASE_METHOD(AfterReplay,
                 "in a run of duplicates, bad options and undecodable results are still errors") {
  REQUIRE(registry().run("k", [] { return std::string{"text"}; }));
  events.take();
  replay();
  CHECK_REFUSED(registry().run("k", effect, {.wait = -1s}), InvalidArgument, "wait must not be negative");
  CHECK_THROWS_AS(registry().run("k", [] { return 1; }), UnreadableRecord);
  CHECK(events.take() == "store_error");
}

}  // namespace idem::test
