#include <chrono>
#include <string>

#include "support/manual_time.hpp"

namespace idem::test {

TEST_CASE_METHOD(ManualTime, "inspect shows who holds an unfinished record, and why it failed") {
  const CallOptions labels{.trace_id = "trace-1", .operation = "charge", .note = "order 7"};
  CHECK_FALSE(registry().inspect("k"));
  CHECK_THROWS_AS(registry().run({"ann", "a:b"}, throws, labels), Declined);
  clock.advance(5s);

  const RecordInfo failed = registry().inspect({"ann", "a:b"}).value();
  CHECK(fmt::format("{}", failed) == "ann:a%3ab failed (attempts: 1)");
  CHECK(failed.age == 5s);
  CHECK(failed.holder == detail::process_name());
  CHECK(std::chrono::abs(std::chrono::system_clock::now() - failed.since) < 1h);
  CHECK(failed.trace_id == "trace-1");
  CHECK(failed.last_error == "declined");

  REQUIRE(registry().run({"ann", "a:b"}, effect));
  const RecordInfo finished = registry().inspect({"ann", "a:b"}).value();
  CHECK(finished.operation == "charge");
  CHECK(finished.result_bytes == 5);
  CHECK((finished.holder + finished.trace_id + finished.last_error).empty());
}

TEST_CASE_METHOD(ManualTime, "list picks one scope's records by state and age") {
  const auto listed = [&](const ListFilter& filter) {
    std::string keys;
    for (const RecordInfo& info : registry().list(filter)) keys += to_string(info.key) + ' ';
    return keys;
  };
  const auto lapsed = registry().begin("lapsed");
  clock.advance(1min);
  make_doubt("doubted");
  const auto running = registry().begin("running");
  REQUIRE(registry().run("done", effect));
  REQUIRE((unlucky().run("forgotten", effect) && unlucky().forget("forgotten")));
  REQUIRE(store.put_if("req:pay:damaged", absent, "?", forever));
  REQUIRE(RequestIdRegistry<>{store, "payroll"}.run("elsewhere", effect));

  CHECK(listed({}) == "damaged done doubted lapsed running ");
  CHECK(listed({.states = {RecordState::in_doubt}}) == "doubted lapsed ");
  CHECK(listed({.states = {RecordState::processing, RecordState::unreadable}}) == "damaged running ");
  CHECK(listed({.min_age = 1min}) == "lapsed ");
  CHECK(registry().list({.limit = 2}).size() == 2);
  CHECK(listed({.limit = 0}).empty());
}

TEST_CASE_METHOD(ManualTime, "resolve settles only a key in doubt", "[P4]") {
  auto holder = registry().begin<std::string>("k", fingerprint("body"));
  holder.claim->attempt().step("charge", effect);
  CHECK_FALSE(registry().resolve("missing", not_done));
  CHECK_FALSE(registry().resolve("k", not_done));
  clock.advance(30s);
  CHECK_REFUSED(registry({.max_result_bytes = 3}).resolve("k", done("found")), InvalidArgument, "limit is 3");

  const auto retry = [&](Attempt& attempt) { return attempt.step("charge", effect); };
  SECTION("as done") {
    CHECK(registry().resolve("k", done("found")));
    CHECK_FALSE(holder.claim->complete("late").recorded());
    CHECK(registry().run("k", fingerprint("body"), retry).value() == "found");
  }
  SECTION("as not done") {
    CHECK(registry().resolve("k", not_done));
    CHECK_FALSE(holder.claim->complete("late").recorded());
    CHECK(registry().run("k", fingerprint("other"), retry).status() == Status::mismatch);
    CHECK(registry().run("k", fingerprint("body"), retry).value() == "run 1");
  }
  CHECK_FALSE(registry().resolve("k", done("again")));
}

TEST_CASE_METHOD(ManualTime, "resolve does not overwrite a holder that has just returned") {
  auto holder = registry().begin<std::string>("k");
  clock.advance(30s);
  network.on_read(Fault::none, [&] { CHECK(holder.claim->complete("x").recorded()); });
  CHECK_FALSE(unlucky().resolve("k", not_done));
  CHECK(registry().run("k", effect).value() == "x");
}

TEST_CASE_METHOD(ManualTime, "forget frees a key for any request") {
  CHECK_FALSE(registry().forget("k"));
  REQUIRE(registry().run("k", effect));
  CHECK(registry().forget("k"));
  CHECK(memory.usage().records == 0);
  CHECK(registry().run("k", fingerprint("other"), effect).value() == "run 2");
}

TEST_CASE("a running record is as old as its attempt, however lately it was renewed") {
  RecordInfo stuck{.key = "k", .state = RecordState::processing, .age = 1s, .holder = "host:1"};
  stuck.since = std::chrono::system_clock::now() - 10min;
  CHECK(detail::passes(stuck, {.min_age = 5min}));
  CHECK_FALSE(detail::passes(stuck, {.min_age = 15min}));
  stuck.state = RecordState::failed;
  CHECK_FALSE(detail::passes(stuck, {.min_age = 5min}));
}

}  // namespace idem::test
