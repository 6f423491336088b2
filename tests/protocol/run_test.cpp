#include <exception>
#include <stdexcept>
#include <string>

#include "support/manual_time.hpp"

namespace idem::test {

/// A result whose Codec, or whose copy, fails when told to.
struct Fragile {
  explicit Fragile(std::string breaks) : breaks_in(std::move(breaks)) {}
  Fragile(const Fragile& other) : breaks_in(other.unless("copy")) {}
  Fragile(Fragile&&) = default;

  const std::string& unless(std::string_view step) const {
    if (breaks_in == step) throw std::runtime_error("broken " + breaks_in);
    return breaks_in;
  }

  std::string breaks_in;
};

}  // namespace idem::test

template <>
struct idem::Codec<idem::test::Fragile> {
  static std::string encode(const test::Fragile& value) { return value.unless("encode"); }
  static test::Fragile decode(std::string_view bytes) {
    return test::Fragile{test::Fragile{std::string{bytes}}.unless("decode")};
  }
};

namespace idem::test {

TEST_CASE_METHOD(ManualTime, "bad options are refused by name") {
  CHECK_REFUSED(registry({.lease = 0s}), InvalidArgument, "lease must be positive");
  CHECK_REFUSED(registry({.lease = -1s}), InvalidArgument, "lease must be positive");
  CHECK_REFUSED(registry({.retention = 0s}), InvalidArgument, "retention must be positive");
  CHECK_REFUSED(registry({.wait = -1s}), InvalidArgument, "wait must not be negative");
  CHECK_REFUSED(RequestIdRegistry<>(store, ""), InvalidArgument, "scope is empty");
  CHECK_REFUSED(registry().run("k", effect, {.wait = -1s}), InvalidArgument, "wait must not be negative");
  CHECK(effect.runs == 0);
  CHECK(memory.usage().records == 0);
}

TEST_CASE_METHOD(ManualTime, "the longest spans overflow nothing") {
  const auto endless = registry({.retention = forever, .lease = forever, .wait = forever});
  auto begun = endless.begin<std::string>("k");
  clock.advance(24h * 365 * 50);
  CHECK(endless.run("k", effect, {.wait = 0s}).status() == Status::in_progress);
  CHECK(begun.claim->complete("x").recorded());
  clock.advance(24h * 365 * 200);
  CHECK(endless.run("k", effect).value() == "x");
}

TEST_CASE_METHOD(ManualTime, "a first call takes two writes and a replay takes one") {
  REQUIRE(unlucky().run("k", effect));
  CHECK(network.writes() == 2);
  REQUIRE(unlucky().run("k", effect));
  CHECK(network.writes() == 3);
  CHECK(network.reads() == 0);
}

TEST_CASE_METHOD(ManualTime, "a result replays to the last microsecond of its retention", "[P1]") {
  // Behind the network the store keeps the entry for longer, and the record carries its own end.
  const auto payments = GENERATE(false, true) ? unlucky({.retention = 1min}) : registry({.retention = 1min});
  REQUIRE(payments.run("k", effect));
  clock.advance(1min - 1us);
  CHECK(payments.run("k", effect).value() == "run 1");
  clock.advance(1us);
  const auto anew = payments.run("k", fingerprint("another request"), effect);
  CHECK(anew.value() == "run 2");
  CHECK(anew.attempt() == 1);
}

TEST_CASE_METHOD(ManualTime, "an outcome without a value says why") {
  REQUIRE(registry().run("k", effect));
  const auto mismatch = registry().run("k", fingerprint(1), effect);
  CHECK_FALSE(mismatch);
  CHECK_FALSE(mismatch.recorded());
  CHECK_REFUSED(mismatch.value(), NoValue, "mismatch");
  CHECK(fmt::format("{} {}", mismatch, Status::not_replayable) == "mismatch not_replayable");
}

TEST_CASE_METHOD(ManualTime, "a handler can report a failure by value", "[P1]") {
  const auto busy = registry().run("k", [](Attempt& attempt) {
    attempt.fail("503");
    return std::string{"try later"};
  });
  CHECK(busy.value() == "try later");
  CHECK_FALSE(busy.recorded());
  CHECK(registry().run("k", [](Attempt& attempt) { return attempt.number(); }).value() == 2);
}

TEST_CASE_METHOD(ManualTime, "doubt passes through nested calls and wrapped exceptions", "[P4]") {
  make_doubt("inner");
  const auto nests = [&] { return registry().run("inner", effect).value(); };
  const auto wraps = [&]() -> std::string {
    try {
      return times_out();
    } catch (...) {
      std::throw_with_nested(Declined{});
    }
  };
  CHECK_THROWS_AS(registry().run("nests", nests), OutcomeUnknown);
  CHECK_THROWS_AS(registry().run("wraps", wraps), Declined);
  for (const char* const key : {"inner", "nests", "wraps"})
    CHECK(registry().run(key, effect).status() == Status::in_doubt);
  CHECK(effect.runs == 0);
}

TEST_CASE_METHOD(ManualTime, "any exception means failure, or doubt if the options say so") {
  const auto throws_int = []() -> std::string { throw 42; };
  CHECK_THROWS_AS(registry().run("failed", throws_int), int);
  CHECK_THROWS_AS(registry({.on_exception = OnException::in_doubt}).run("doubted", throws_int), int);
  CHECK(registry().run("failed", effect).status() == Status::executed);
  CHECK(registry().run("doubted", effect).status() == Status::in_doubt);
}

TEST_CASE_METHOD(ManualTime, "trouble with a result never runs its handler again", "[P1]") {
  const Fragile result{GENERATE("encode", "decode", "copy")};
  const auto handler = [&]() -> const Fragile& { return effect(), result; };
  const auto call = [&] { return registry().run("k", handler); };
  if (result.breaks_in == "encode") {
    CHECK(call().value().breaks_in == "encode");
    CHECK(call().status() == Status::not_replayable);
  } else if (result.breaks_in == "decode") {
    CHECK(call().recorded());
    CHECK_REFUSED(call(), UnreadableRecord, "broken decode");
  } else {
    CHECK_THROWS_AS(call(), OutcomeUnknown);
    CHECK(call().status() == Status::in_doubt);
  }
  CHECK(effect.runs == 1);
}

TEST_CASE_METHOD(ManualTime, "a downstream key is the same on every attempt, and no other key's") {
  const auto downstream = [](const RequestIdRegistry<>& payments, const Key& key, std::string_view name) {
    return payments.run(key, [&](Attempt& attempt) { return attempt.fail(), attempt.downstream_key(name); })
        .value();
  };
  const std::string first = downstream(registry(), "k", "bank");
  CHECK(first.size() == 32);
  CHECK(first == downstream(registry(), "k", "bank"));
  CHECK(first != downstream(registry(), "k", "mail"));
  CHECK(first != downstream(registry(), "other", "bank"));
  CHECK(first != downstream({store, "refunds"}, "k", "bank"));
}

TEST_CASE_METHOD(ManualTime, "recover settles a key in doubt while it holds the claim", "[P4]") {
  make_doubt("k");
  const auto run_finding = [&](const Recovery<std::string>& finding) {
    return registry().run("k", effect, [&] {
      CHECK(registry().run("k", effect).status() == Status::in_progress);
      return finding;
    });
  };
  CHECK(run_finding(still_unknown).status() == Status::in_doubt);
  CHECK_THROWS_AS(registry().run("k", effect, []() -> NotDone { throw Declined{}; }), Declined);
  CHECK(registry().run("k", effect).status() == Status::in_doubt);
  CHECK(effect.runs == 0);

  SECTION("as done") {
    CHECK(run_finding(done("found")).status() == Status::replayed);
    CHECK(registry().run("k", effect).value() == "found");
  }
  SECTION("as not done") { CHECK(run_finding(not_done).value() == "run 1"); }
  SECTION("as not done, so that a failure is only a failure") {
    CHECK_THROWS_AS(registry().run("k", throws, [] { return not_done; }), Declined);
    CHECK(registry().run("k", effect).value() == "run 1");
  }
}

TEST_CASE_METHOD(ManualTime, "recover is not asked without doubt, nor for another request") {
  const auto recover = [] { return done("recovered"); };
  CHECK_THROWS_AS(registry().run("failed", throws, recover), Declined);
  CHECK(registry().run("failed", effect, recover).value() == "run 1");
  make_doubt("doubted");
  CHECK(registry().run("doubted", fingerprint(1), effect, recover).status() == Status::mismatch);
}

TEST_CASE_METHOD(ManualTime,
                 "a call records its own fingerprint, although the handler assigns to the caller's") {
  Fingerprint request = fingerprint(1);
  CHECK(registry().run("k", request, [&] { return request = fingerprint(2), effect(); }).recorded());
  CHECK(registry().run("k", fingerprint(1), effect).status() == Status::replayed);
  CHECK(registry().run("k", request, effect).status() == Status::mismatch);
}

TEST_CASE_METHOD(ManualTime, "a full store refuses new work, evicts nothing and recovers", "[P6]") {
  const MemoryStore small{{.max_bytes = 64 << 10, .clock = &clock}};
  const RequestIdRegistry<> payments{on_either_path(small), "pay", manual(Options{.retention = 1min})};
  const auto fill = [&](int first) {
    std::vector<Claim<std::string>> claims;
    const auto claim_more = [&] {
      for (int key = first; key < first + 10'000; ++key)
        claims.push_back(*payments.begin<std::string>(key).claim);
    };
    CHECK_REFUSED(claim_more(), StoreFull, "max_bytes is 65536");
    return claims;
  };
  auto claims = fill(10'000);
  REQUIRE(claims.size() > 100);
  CHECK(payments.list({.states = {RecordState::processing}}).size() == claims.size());
  CHECK_THROWS_AS(payments.run(std::string(700, 'k'), effect), StoreFull);
  CHECK(effect.runs == 0);

  CHECK(claims[0].complete(std::string(1000, 'x')).recorded());
  CHECK_FALSE(claims[1].complete(std::string(100'000, 'x')).recorded());
  CHECK(payments.run(10'001, effect).status() == Status::not_replayable);

  for (std::size_t key = 2; key < claims.size(); ++key) REQUIRE(claims[key].fail(std::string(1000, 'x')));
  CHECK(payments.inspect(10'000 + claims.size() - 1)->state == RecordState::failed);

  const std::size_t held = claims.size();
  claims.clear();
  clock.advance(1min);
  CHECK(fill(20'000).size() > held * 9 / 10);
}

TEST_CASE_METHOD(ManualTime, "a failure that recover reports is not the handler's") {
  make_doubt("k");
  const auto recover = [](Attempt& attempt) -> Recovery<std::string> {
    attempt.fail("the bank has no such charge");
    return not_done;
  };
  CHECK(registry().run("k", effect, recover).recorded());
  CHECK(registry().run("k", effect).value() == "run 1");
}

TEST_CASE("a policy or store that was moved from, or whose store's type was erased, shares the records") {
  MemoryStore store;
  RequestIdRegistry typed{store, "pay"};
  // NOLINTBEGIN(bugprone-use-after-move, performance-move-const-arg)
  const MemoryStore other_store = std::move(store);
  const auto other = std::move(typed);
  const RequestIdRegistry<> erased = typed;
  CHECK(typed.run("k", [] { return 1; }).value() == 1);
  CHECK(store.usage().records == other_store.usage().records);
  // NOLINTEND(bugprone-use-after-move, performance-move-const-arg)
  CHECK(other.run("k", [] { return 2; }).value() == 1);
  CHECK(erased.run("k", [] { return 3; }).value() == 1);
}

}  // namespace idem::test
