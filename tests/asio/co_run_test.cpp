#include <memory>
#include <string>

#include <boost/asio/experimental/awaitable_operators.hpp>

#include "loop.hpp"

namespace idem::test {
namespace {

using namespace std::chrono_literals;

using IntHandler = asio::awaitable<int> (*)();
using VoidHandler = asio::awaitable<void> (*)();
template <class P, class H>
concept CoRunTakes = requires(const P& policy, const Key& key, H handler) { co_run(policy, key, handler); };

static_assert(CoRunTakes<RequestIdRegistry<>, IntHandler> && CoRunTakes<DedupKey<>, VoidHandler>);
static_assert(!CoRunTakes<DedupKey<>, IntHandler>);
static_assert(!CoRunTakes<RequestIdRegistry<>, int (*)()>);
static_assert(!CoRunTakes<TokenGuard<>, IntHandler>);

asio::awaitable<std::string> charge(std::string body) {
  co_await sleep_for(1ms);
  co_return "charged " + body;
}

asio::awaitable<std::string> pay(const idem::RequestIdRegistry<>& payments, std::string user, std::string id,
                                 std::string body) {
  auto handler = [&]() -> asio::awaitable<std::string> { co_return co_await charge(body); };
  auto outcome = co_await idem::co_run(payments, {user, id}, idem::fingerprint(body), handler);
  co_return outcome.value();
}

}  // namespace

TEST_CASE_METHOD(Loop, "a coroutine's result is recorded, and replays to coroutines and threads alike") {
  // Long enough to put the key on the heap, where a compiler's second destruction of it would show.
  const std::string user(200, 'u');
  run([&]() -> asio::awaitable<void> {
    const std::string first = co_await pay(payments, user, "r1", "5");
    CHECK(first == "charged 5");
    const auto again = co_await co_run(payments, {user, "r1"}, fingerprint("5"), [&] { return charge("x"); });
    CHECK(again.status() == Status::replayed);
    CHECK(again.value() == "charged 5");
    const auto other = co_await co_run(payments, {user, "r1"}, fingerprint("6"), [&] { return charge("6"); },
                                       {.trace_id = "t"});
    CHECK(other.status() == Status::mismatch);
  });
  const RequestIdRegistry direct{store.inner, "payments"};
  CHECK(direct.run({user, "r1"}, fingerprint("5"), [] { return std::string{}; }).value() == "charged 5");
}

TEST_CASE_METHOD(Loop, "a lambda written inside co_await may own things, and frees them once") {
  const auto body = std::make_shared<std::string>("5");
  run([&]() -> asio::awaitable<void> {
    const auto copied = co_await co_run(payments, "r1", [body] { return charge(*body); });
    CHECK(copied.value() == "charged 5");
    const auto moved =
        co_await co_run(payments, "r2", [own = std::make_unique<std::string>("6")] { return charge(*own); });
    CHECK(moved.value() == "charged 6");
    const std::string offloaded = co_await co_offload(payments, [body] { return *body; });
    CHECK(offloaded == "5");
  });
  CHECK(body.use_count() == 1);
}

TEST_CASE_METHOD(Loop, "an awaitable outlives its policy, its arguments and its handler") {
  auto later = [&] {
    const std::string note(100, 'n');
    const auto handler = [note] { return charge(note); };
    return co_run(RequestIdRegistry<>{store, "payments"}, note, handler, {.note = note});
  }();
  run([&]() -> asio::awaitable<void> {
    const auto outcome = co_await std::move(later);
    CHECK(outcome.value() == "charged " + std::string(100, 'n'));
  });
  CHECK(RequestIdRegistry{store.inner, "payments"}.inspect(std::string(100, 'n'))->note.size() == 100);
}

TEST_CASE_METHOD(Loop, "a coroutine fails in the ways that a function does") {
  std::function<void(Attempt&)> trouble;
  const auto attempt_once = [&]() -> asio::awaitable<void> {
    const auto handler = [&](Attempt& attempt) -> asio::awaitable<void> {
      co_await sleep_for(1ms);
      trouble(attempt);
    };
    const auto outcome = co_await co_run(payments, "k", handler);
    CHECK_FALSE(outcome.recorded());
  };
  trouble = [](Attempt&) { throw std::range_error{"declined"}; };
  CHECK_THROWS_AS(run(attempt_once), std::range_error);
  CHECK(state_of("k") == RecordState::failed);

  trouble = [](Attempt& attempt) {
    CHECK(attempt.number() == 2);
    attempt.fail();
  };
  run(attempt_once);
  CHECK(state_of("k") == RecordState::failed);

  trouble = [](Attempt&) { throw OutcomeUnknown{"timed out"}; };
  CHECK_THROWS_AS(run(attempt_once), OutcomeUnknown);
  CHECK(state_of("k") == RecordState::in_doubt);
}

TEST_CASE_METHOD(Loop, "a broken store stops a coroutine before its effect, but not after") {
  const bool after = GENERATE(false, true);
  store.before = [&](std::string_view, Version expected) {
    if (!after || expected != absent) throw StoreError{"down", Applied::no};
  };
  const auto call = [&]() -> asio::awaitable<void> {
    const auto outcome =
        co_await co_run(payments, "k", [&]() -> asio::awaitable<int> { co_return ++effects; });
    CHECK(outcome.value() == 1);
    CHECK_FALSE(outcome.recorded());
  };
  if (after) {
    run(call);
  } else {
    CHECK_THROWS_AS(run(call), StoreError);
  }
  CHECK(effects == (after ? 1 : 0));
}

TEST_CASE_METHOD(Loop, "a duplicate waits for the result as long as it is told to") {
  bool finish = false;
  const auto handler = [&]() -> asio::awaitable<int> {
    ++effects;
    while (!finish) co_await sleep_for(1ms);
    co_return 7;
  };
  std::vector<Status> statuses;
  const auto waiting = [&](Duration wait) {
    return [&, wait]() -> asio::awaitable<void> {
      const auto outcome = co_await co_run(payments, "k", handler, {.wait = wait});
      statuses.push_back(outcome.status());
    };
  };
  start(waiting(0s));
  run_until([&] { return effects == 1; });
  for (const Duration wait : {forever, Duration{0s}, Duration{30ms}}) start(waiting(wait));
  run_until([&] { return statuses.size() == 2; });
  finish = true;
  drain();
  std::sort(statuses.begin() + 2, statuses.end());
  CHECK(statuses ==
        std::vector{Status::in_progress, Status::in_progress, Status::executed, Status::replayed});
}

TEST_CASE_METHOD(Loop, "a nested call on the same key does not wait for itself") {
  using namespace asio::experimental::awaitable_operators;
  using Body = std::function<asio::awaitable<void>()>;
  const Body same_key = [&]() -> asio::awaitable<void> {
    const auto outcome = co_await co_run(payments, "k", [] { return sleep_for(0s); }, {.wait = forever});
    CHECK(outcome.status() == Status::in_progress);
    ++effects;
  };
  const Body through_another_key = [&]() -> asio::awaitable<void> {
    const auto outcome = co_await co_run(payments, "other", same_key);
    CHECK(outcome.recorded());
  };
  const Body in_parallel = [&] { return same_key() && sleep_for(1ms); };

  run([&]() -> asio::awaitable<void> {
    const auto outcome = co_await co_run(payments, "k", [&]() -> asio::awaitable<void> {
      for (const Body& nested : std::array{same_key, through_another_key, in_parallel}) co_await nested();
    });
    CHECK(outcome.recorded());
  });
  CHECK(effects == 3);
}

TEST_CASE_METHOD(Loop, "dedup keys and tokens guard coroutines too") {
  const DedupKey<> shipments{store, "shipments"};
  const TokenGuard<> checkout{store, "checkout"};
  const auto ship = [&]() -> asio::awaitable<void> {
    ++effects;
    co_return;
  };
  const auto place_order = [] { return charge("order"); };
  const std::string user = "u1";
  const std::string form = "qty=1";
  run([&]() -> asio::awaitable<void> {
    const idem::Token token = co_await idem::co_offload(checkout, [&] { return checkout.issue(user); });
    for (const Status expected : std::array{Status::executed, Status::replayed}) {
      auto shipped = co_await idem::co_run(shipments, {"order", 42}, ship);
      auto order = co_await idem::co_run(checkout, user, token, idem::fingerprint(form), place_order);
      CHECK(shipped.status() == expected);
      CHECK(order.status() == expected);
    }
    const auto stolen = co_await co_run(checkout, "u2", token, place_order);
    CHECK(stolen.status() == Status::rejected);
  });
  CHECK(effects == 1);
}

TEST_CASE_METHOD(Loop, "co_offload passes on what its function throws") {
  const auto call = [&] { return co_offload(payments, [] { throw std::range_error{"no"}; }); };
  CHECK_THROWS_AS(run(call), std::range_error);
}

TEST_CASE_METHOD(Loop, "a suspended handler keeps its claim past its lease") {
  std::atomic<int> renewals = 0;
  store.before = [&](std::string_view, Version expected) { renewals += expected != absent ? 1 : 0; };
  const RequestIdRegistry<> brief{store, "payments", {.lease = 100ms}};
  run([&]() -> asio::awaitable<void> {
    const auto outcome = co_await co_run(brief, "k", [&]() -> asio::awaitable<void> {
      while (renewals < 4) co_await sleep_for(5ms);
    });
    CHECK(outcome.recorded());
  });
}

}  // namespace idem::test
