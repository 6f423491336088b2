#include <atomic>
#include <latch>

#include "shop.hpp"

namespace idem::test {
namespace {

void kill_connection(Session& session) {
  admin(backend() == Backend::postgres
            ? fmt::format("SELECT pg_terminate_backend({}, 60000)", session.run("SELECT pg_backend_pid()"))
            : "KILL " + session.run("SELECT CONNECTION_ID()"));
}

}  // namespace

TEST_CASE("transact commits the record with the handler's writes, and replays") {
  Shop shop;
  const auto first = shop.transact("k", [&](Session& session) {
    const int balance = shop.debit(session);
    CHECK(shop.balance() == 100);
    CHECK_FALSE(shop.state("k"));
    return balance;
  });
  CHECK(first.status() == Status::executed);
  CHECK(first.recorded());
  CHECK(shop.transact("k", shop.debiting()).value() == 90);
  CHECK(shop.run("k", [] { return 0; }).value() == 90);
  CHECK(shop.balance() == 90);
}

TEST_CASE("a handler that throws is undone, recorded as failed, and runs again") {
  Shop shop;
  const bool by_statement = GENERATE(false, true);
  const auto failing = [&](Session& session) -> int {
    shop.debit(session);
    if (by_statement) session.run("SELECT nothing FROM nowhere");
    throw Failure{"declined"};
  };
  CHECK_THROWS_AS(shop.transact("k", failing), Failure);
  CHECK(shop.balance() == 100);
  CHECK(shop.state("k") == RecordState::failed);
  CHECK(shop.transact("k", shop.debiting()).value() == 90);
}

TEST_CASE("threads that repeat each other's requests debit once each, though some attempts fail") {
  Shop shop{{.max_connections = 3, .timeout = 2 * patience, .lock_wait = patience}};
  constexpr int requests = 40;
  std::atomic<int> executed = 0;
  in_parallel(8, [&](int thread) {
    for (int i = 0; i < requests; ++i) {
      try {
        const auto outcome = shop.transact((i + 5 * (thread / 2)) % requests, [&](Session& session) {
          const int balance = shop.debit(session);
          if (thread % 2 == 1) throw Failure{"declined"};
          return balance;
        });
        if (outcome.status() == Status::executed) ++executed;
      } catch (const Failure&) {
        // Half of the threads always fail.
      }
    }
  });
  CHECK(executed == requests);
  CHECK(shop.balance() == 100 - 10 * requests);
}

TEST_CASE("a handler that swallows a failed statement is not recorded as done") {
  Shop shop;
  const auto careless = [&](Session& session) {
    shop.debit(session);
    return session.try_run("UPDATE nowhere SET balance = 1") ? 1 : 0;
  };
  CHECK_THAT(store_error_of([&] { std::ignore = shop.transact("k", careless); }),
             ContainsSubstring("no: ") && ContainsSubstring("nowhere"));
  CHECK(shop.state("k") == RecordState::failed);
  CHECK(shop.balance() == 100);
  CHECK(shop.transact("k", shop.debiting()).value() == 90);
}

TEST_CASE("a handler may answer a broken constraint with a result") {
  Shop shop;
  const auto opening = [&](Session& session) {
    if (backend() == Backend::postgres) session.run("SAVEPOINT mine");
    if (session.try_run(fmt::format("INSERT INTO {} VALUES (1, 0)", shop.accounts))) return 201;
    if (backend() == Backend::postgres) session.run("ROLLBACK TO mine");
    return 409;
  };
  CHECK(shop.transact("k", opening).value() == 409);
  CHECK(shop.state("k") == RecordState::done);
}

TEST_CASE("a handler that commits by itself is not recorded as done, and cannot debit twice") {
  Shop shop;
  const bool begins_again = GENERATE(false, true);
  const auto committing = [&](Session& session) {
    const int balance = shop.debit(session);
    session.try_run("COMMIT");
    if (begins_again) session.run("BEGIN");
    session.run("SELECT 1");
    return balance;
  };
  CHECK_THROWS_WITH(shop.transact("k", committing), ContainsSubstring("ended the transaction"));
  CHECK(shop.state("k") != RecordState::done);
  // SQLite refuses the commit; a server has committed the claim with the debit.
  CHECK(shop.transact("k", shop.debiting()).status() ==
        (backend() == Backend::sqlite ? Status::executed : Status::in_progress));
  CHECK(shop.balance() == 90);
}

TEST_CASE("what a handler writes after its own rollback cannot be written twice") {
  Shop shop;
  const auto rolling_back = [&](Session& session) {
    shop.debit(session);
    session.run("ROLLBACK");
    session.try_run(fmt::format("UPDATE {} SET balance = 0 WHERE id = 2", shop.accounts));
    session.run("SELECT 1");
    return 0;
  };
  CHECK_THROWS_WITH(shop.transact("k", rolling_back), ContainsSubstring("the handler"));
  CHECK(shop.balance(1) == 100);
  // PostgreSQL commits the stray statement by itself, so the key stays claimed until it falls in doubt.
  const bool strays = backend() == Backend::postgres;
  CHECK(shop.balance(2) == (strays ? 0 : 100));
  CHECK(shop.transact("k", shop.debiting()).status() == (strays ? Status::in_progress : Status::executed));
}

TEST_CASE("calls from inside a handler do not wait for the handler") {
  Shop shop{{.max_connections = 1, .timeout = 2 * patience, .lock_wait = patience}};
  REQUIRE(shop.run("earlier", [] { return 7; }).value() == 7);
  const auto nesting = [&](Session& session) {
    const auto zero = [] { return 0; };
    CHECK(shop.run("k", zero).status() == Status::in_progress);
    CHECK(shop.transact("k", shop.debiting(), {.wait = forever}).status() == Status::in_progress);
    CHECK(shop.run_joined(session, "k", shop.debiting()).status() == Status::in_progress);
    CHECK(shop.run("earlier", zero).value() == 7);
    CHECK_THROWS_WITH(shop.transact("inner", shop.debiting()), ContainsSubstring("store.join(tx.native())"));
    if (backend() == Backend::sqlite) {
      CHECK_THROWS_WITH(shop.run("apart", zero), ContainsSubstring("store.join(tx.native())"));
    } else {
      CHECK(shop.run("apart", zero).recorded());
    }
    CHECK(shop.run_joined(session, "inner", shop.debiting()).value() == 90);
    throw Failure{"undoes the joined call"};
    return 0;
  };
  CHECK_THROWS_AS(shop.transact("k", nesting), Failure);
  CHECK(shop.balance() == 100);
  CHECK_FALSE(shop.state("inner"));
  CHECK(shop.state("apart").has_value() == (backend() != Backend::sqlite));
}

TEST_CASE("DedupKey and TokenGuard transact too, and a handler may take its attempt") {
  Shop shop;
  shop.visit(shop.app, [&](const auto& store, auto* /*native*/) {
    const auto debit = [&](auto& tx, Attempt& attempt) {
      Session session{tx.native()};
      std::ignore = attempt.step("debit", [&] { return shop.debit(session); });
    };
    const DedupKey orders{store, "orders"};
    const TokenGuard checkout{store, "checkout"};
    const Token token = checkout.issue("ann");
    const std::vector statuses{orders.transact(7, debit).status(), orders.transact(7, debit).status(),
                               checkout.transact("bob", token, debit).status(),
                               checkout.transact("ann", token, debit).status(),
                               checkout.transact("ann", token, debit).status()};
    CHECK(statuses == std::vector{Status::executed, Status::replayed, Status::rejected, Status::executed,
                                  Status::replayed});
  });
  CHECK(shop.balance() == 80);
}

TEST_CASE("a step that a failed transaction undid runs again") {
  Shop shop;
  bool failing = true;
  shop.visit(shop.app, [&](const auto& store, auto* /*native*/) {
    const auto debit = [&](auto& tx, Attempt& attempt) {
      Session session{tx.native()};
      std::ignore = attempt.step("debit", [&] { return shop.debit(session); });
      if (std::exchange(failing, false)) throw Failure{"declined"};
    };
    const DedupKey orders{store, "orders"};
    CHECK_THROWS_AS(orders.transact(7, debit), Failure);
    CHECK(orders.transact(7, debit).status() == Status::executed);
  });
  CHECK(shop.balance() == 90);
}

TEST_CASE("a deadlock's victim runs again, even if its handler carries on regardless", "[.server]") {
  Shop shop{patient()};
  const bool careless = GENERATE(false, true);
  const std::string journal = new_table_name();
  shop.app.run(fmt::format("CREATE TABLE {} (line INTEGER)", journal));
  std::latch both_hold_one{2};
  std::atomic<int> runs = 0;
  in_parallel(2, [&](int thread) {
    std::ignore = shop.transact(thread, [&](Session& session) {
      shop.debit(session, 1 + thread);
      if (++runs <= 2) both_hold_one.arrive_and_wait();
      const std::string second =
          fmt::format("UPDATE {} SET balance = balance - 10 WHERE id = {}", shop.accounts, 2 - thread);
      if (!session.try_run(second) && !careless) throw Failure{"deadlock"};
      for (int line = 0; line < 2; ++line) session.try_run(fmt::format("INSERT INTO {} VALUES (1)", journal));
      session.try_run("SELECT 1");
      return 0;
    });
  });
  CHECK(runs >= 3);
  CHECK(shop.balance(1) == 80);
  CHECK(shop.balance(2) == 80);
  CHECK(shop.app.number("SELECT count(*) FROM " + journal) == 4);
}

TEST_CASE("a connection that is killed under the handler is replaced, and the handler runs again",
          "[.server]") {
  Shop shop;
  const bool notices = GENERATE(false, true);
  int runs = 0;
  const auto outcome = shop.transact("k", [&](Session& session) {
    const int balance = shop.debit(session);
    if (++runs > 1) return balance;
    kill_connection(session);
    if (notices) session.run("SELECT 1");
    return balance;
  });
  CHECK(outcome.status() == Status::executed);
  CHECK(runs == 2);
  CHECK(shop.balance() == 90);
}

TEST_CASE("a handler that runs again keeps its key, although it assigned to the caller's", "[.server]") {
  Shop shop;
  Key key{"k"};
  int runs = 0;
  const auto outcome = shop.transact(key, [&](Session& session) {
    key = "other";
    if (++runs == 1) kill_connection(session);
    return shop.debit(session);
  });
  CHECK(outcome.status() == Status::executed);
  CHECK(runs == 2);
  CHECK(shop.state("k") == RecordState::done);
  CHECK_FALSE(shop.state("other"));
}

TEST_CASE("leases renew while handlers hold every connection", "[.server]") {
  Shop shop{{.max_connections = 1, .timeout = patience}};
  const RequestIdRegistry jobs{shop.any(), "jobs", {.lease = 1500ms}};
  const auto watching = [&] {
    const auto version = [&] {
      return shop.app.number(fmt::format("SELECT max(version) FROM {}", shop.table()));
    };
    OpenTransaction hog{shop, "hog"};
    const auto before = version();
    return eventually([&] { return version() > before; }, 20s);
  };
  CHECK(jobs.run("slow", watching).value());
}

TEST_CASE("a call that finds the pool exhausted times out, naming the limit", "[.server]") {
  Shop shop{{.max_connections = 1, .timeout = 2s}};
  const OpenTransaction hog{shop, "hog"};
  CHECK_THAT(store_error_of([&] { std::ignore = shop.run("k", [] { return 0; }); }),
             ContainsSubstring("no: ") && ContainsSubstring("max_connections is 1"));
}

}  // namespace idem::test
