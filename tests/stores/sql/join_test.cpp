#include <concepts>
#include <latch>
#include <mutex>
#include <vector>

#include "shop.hpp"

namespace idem::test {
namespace {

auto isolation_levels() {
  return Catch::Generators::values<std::string>({"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"});
}

/// Makes `work` in one transaction, as often as the database asks for that.
template <class Work>
auto until_committed(Session& session, const std::string& isolation, const Work& work) {
  for (;;) {
    session.begin(isolation);
    try {
      auto result = work();
      if (session.try_run("COMMIT")) return result;
    } catch (const TransactionAborted&) {
      session.try_run("ROLLBACK");
    }
  }
}

/// Two joined handlers each lock an account, then go on to `cross`. Gives the threads that got an `Error`.
template <class Error>
std::vector<int> deadlock_victims(Shop& shop, const std::invocable<Session&, int> auto& cross) {
  std::latch both_hold_one{2};
  std::mutex mutex;
  std::vector<int> victims;
  in_parallel(2, [&](int thread) {
    Session session;
    session.begin();
    try {
      std::ignore = shop.run_joined(session, thread, [&](Session&) {
        shop.debit(session, 1 + thread);
        both_hold_one.arrive_and_wait();
        return cross(session, thread);
      });
    } catch (const Error&) {
      const std::scoped_lock lock{mutex};
      victims.push_back(thread);
    }
    // Even this mistake must commit nothing of an aborted transaction.
    session.run("COMMIT");
  });
  return victims;
}

}  // namespace

TEST_CASE("a joined call commits and rolls back with the application") {
  const std::string isolation = GENERATE(isolation_levels());
  Shop shop;
  shop.app.begin(isolation);
  CHECK(shop.run_joined(shop.app, "k", shop.debiting()).status() == Status::executed);
  shop.app.run("ROLLBACK");
  CHECK_FALSE(shop.state("k"));

  shop.app.begin(isolation);
  CHECK(shop.run_joined(shop.app, "k", shop.debiting()).status() == Status::executed);
  CHECK(shop.run_joined(shop.app, "k", shop.debiting()).status() == Status::replayed);
  shop.app.run("COMMIT");

  shop.app.begin(isolation);
  shop.debit(shop.app, 2);
  CHECK(shop.run_joined(shop.app, "k", shop.debiting()).value() == 90);
  shop.app.run("COMMIT");
  CHECK(shop.balance(1) == 90);
  CHECK(shop.balance(2) == 90);
}

TEST_CASE("a joined handler's failure is undone even if the application swallows it and commits") {
  const std::string isolation = GENERATE(isolation_levels());
  Shop shop;
  shop.app.begin(isolation);
  shop.debit(shop.app, 2);
  const auto failing = [&](Session& session) {
    shop.debit(session);
    return static_cast<int>(session.number("SELECT nothing FROM nowhere"));
  };
  CHECK_THROWS_AS(shop.run_joined(shop.app, "k", failing), Failure);
  const auto careless = [&](Session& session) {
    return shop.debit(session) + (session.try_run("SELECT nothing FROM nowhere") ? 1 : 0);
  };
  CHECK_THROWS_AS(shop.run_joined(shop.app, "other", careless), StoreError);
  shop.app.run("COMMIT");
  CHECK(shop.balance(1) == 100);
  CHECK(shop.balance(2) == 90);
  CHECK(shop.state("k") == RecordState::failed);
  CHECK(shop.state("other") == RecordState::failed);
}

TEST_CASE("a joined duplicate gets in_progress and leaves the transaction usable") {
  const std::string isolation = GENERATE(isolation_levels());
  Shop shop{impatient()};
  const char* const setting =
      std::array{"PRAGMA busy_timeout", "SHOW lock_timeout", "SELECT @@innodb_lock_wait_timeout"}.at(
          shop.app.native().index());
  const std::string usual = shop.app.run(setting);
  OpenTransaction first{shop, "k"};
  shop.app.begin(isolation);
  if (backend() != Backend::sqlite) shop.debit(shop.app, 2);
  CHECK(shop.run_joined(shop.app, "k", shop.debiting()).status() == Status::in_progress);
  CHECK(shop.app.run(setting) == usual);
  CHECK(first.commit() == Status::executed);

  const std::vector<Write> writes{{"a", absent, "", 1h}, {"b", absent, "", 1h}};
  CHECK(shop.join(shop.app)->put_many(writes).at(1).result);
  CHECK(shop.run_joined(shop.app, "next",
                        [&](Session& session) { return session.run(setting) == usual ? 1 : 0; })
            .value() == 1);
  CHECK(shop.app.run(setting) == usual);
  shop.app.run("COMMIT");
  CHECK(shop.balance(2) == (backend() != Backend::sqlite ? 90 : 100));
}

TEST_CASE(
    "a winner that is newer than the snapshot is replayed or aborts the transaction, and never runs twice") {
  const std::string isolation = GENERATE(isolation_levels());
  Shop shop;
  Session late;
  late.begin(isolation);
  late.run(fmt::format("SELECT balance FROM {} WHERE id = 2", shop.accounts));
  REQUIRE(shop.transact("k", shop.debiting()).value() == 90);

  const bool aborts =
      backend() == Backend::sqlite || (backend() == Backend::postgres && isolation != "READ COMMITTED");
  try {
    const Status status = shop.run_joined(late, "k", shop.debiting()).status();
    CHECK(status == Status::replayed);
    CHECK_FALSE(aborts);
  } catch (const TransactionAborted&) {
    // MariaDB's snapshot isolation, the default from 11.6, aborts too.
    CHECK((aborts || (backend() == Backend::mysql && isolation != "READ COMMITTED")));
  }
  late.try_run("ROLLBACK");
  CHECK(until_committed(late, isolation, [&] {
          return shop.run_joined(late, "k", shop.debiting()).status();
        }) == Status::replayed);
  CHECK(shop.balance() == 90);
}

TEST_CASE("applications that race in their own transactions debit once for each key") {
  const std::string isolation = GENERATE(isolation_levels());
  Shop shop{patient()};
  in_parallel(4, [&](int thread) {
    Session session;
    for (int i = 0; i < 8; ++i) {
      until_committed(session, isolation, [&] {
        return shop.run_joined(session, (i + 4 * (thread % 2)) % 8, shop.debiting()).value();
      });
    }
  });
  CHECK(shop.balance() == 20);
}

TEST_CASE("joined claims on neighbouring keys do not block each other", "[.server]") {
  const std::string isolation = GENERATE(isolation_levels());
  Shop shop{impatient()};
  Session other;
  shop.app.begin(isolation);
  other.begin(isolation);
  for (const char* key : {"a", "c"}) {
    CHECK(shop.join(shop.app)->put_if({key, absent, "v", 1h}));
    CHECK(shop.join(other)->put_if({std::string{key} + "b", absent, "v", 1h}));
  }
  shop.app.run("COMMIT");
  other.run("COMMIT");
}

TEST_CASE("a deadlock under a joined handler throws TransactionAborted", "[.server]") {
  Shop shop{patient()};
  const auto aborted = deadlock_victims<TransactionAborted>(
      shop, [&](Session& session, int thread) { return shop.debit(session, 2 - thread); });
  CHECK(aborted.size() == 1);
  CHECK(shop.balance(1) == 90);
  CHECK(shop.balance(2) == 90);
  CHECK(shop.state(0).has_value() != shop.state(1).has_value());
}

TEST_CASE("join refuses a connection that is not in a transaction, and outlives none") {
  Shop shop;
  CHECK_THROWS_AS(shop.join(shop.app), InvalidArgument);
  shop.app.begin();
  const auto joined = shop.join(shop.app);
  shop.app.run("COMMIT");
  CHECK_THROWS_AS(joined->put_if({"k", absent, "v", 1h}), TransactionAborted);
  CHECK_FALSE(shop.any().get("k"));
}

TEST_CASE("a joined handler that commits is not recorded as done") {
  Shop shop;
  shop.app.begin();
  const auto committing = [&](Session& session) {
    const int balance = shop.debit(session);
    session.run("COMMIT");
    return balance;
  };
  CHECK_THROWS_AS(shop.run_joined(shop.app, "k", committing), OutcomeUnknown);
  CHECK(shop.state("k") == RecordState::processing);
}

TEST_CASE("what a joined handler writes after a rollback cannot be written twice") {
  const bool begins_again = GENERATE(false, true);
  const bool throws = GENERATE(false, true);
  Shop shop;
  const auto straying = [&](Session& session) {
    session.run("ROLLBACK");
    const int balance = shop.debit(session);
    if (begins_again) session.begin();
    if (throws) throw Failure{"late"};
    return balance;
  };
  shop.app.begin();
  // The claim then replaces a record that is rolled back too.
  CHECK_THROWS_AS(shop.run_joined(shop.app, "k", [](Session&) -> int { throw Failure{"early"}; }), Failure);
  CHECK_THROWS_AS(shop.run_joined(shop.app, "k", straying), OutcomeUnknown);
  shop.app.try_run("ROLLBACK");
  CHECK(shop.state("k") == RecordState::processing);
  CHECK(shop.transact("k", shop.debiting()).status() == Status::in_progress);
  CHECK(shop.balance() == 90);
}

TEST_CASE("a joined ON CONFLICT ROLLBACK is in doubt only if a write follows", "[.sqlite]") {
  Shop shop;
  const auto conflicting = [&](Session& session) {
    shop.debit(session);
    session.try_run(fmt::format("INSERT OR ROLLBACK INTO {} VALUES (1, 0)", shop.accounts));
    return 0;
  };
  shop.app.begin();
  CHECK_THROWS_AS(shop.run_joined(shop.app, "k", conflicting), TransactionAborted);
  CHECK_FALSE(shop.state("k"));
  shop.app.begin();
  const auto running_on = [&](Session& session) {
    conflicting(session);
    return shop.debit(session);
  };
  CHECK_THROWS_AS(shop.run_joined(shop.app, "k", running_on), OutcomeUnknown);
  CHECK(shop.state("k") == RecordState::processing);
  CHECK(shop.balance() == 90);
}

TEST_CASE("a joined handler that runs on after a deadlock keeps its key", "[.mysql]") {
  Shop shop{patient()};
  const auto victims = deadlock_victims<OutcomeUnknown>(shop, [&](Session& session, int thread) {
    session.try_run(fmt::format("UPDATE {} SET balance = 50 WHERE id = {}", shop.accounts, 2 - thread));
    return shop.debit(session);
  });
  REQUIRE_FALSE(victims.empty());
  CHECK(shop.state(victims.back()) == RecordState::processing);
}

TEST_CASE("creating the table on a first join does not commit the application's transaction") {
  Shop shop;
  const SqlStore unused;
  shop.app.begin();
  shop.debit(shop.app);
  CHECK(unused.run_joined(shop.app, "k", shop.debiting()).value() == 80);
  shop.app.run("ROLLBACK");
  CHECK(shop.balance() == 100);
  CHECK_FALSE(unused.state("k"));
}

TEST_CASE("inserts, tokens and versioned updates join too") {
  Shop shop;
  shop.visit(shop.app, [&](const auto& store, auto* native) {
    const DedupKey likes{store, "likes"};
    const TokenGuard checkout{store, "checkout"};
    const VersionedUpdate stock{store, "stock", of<int>};
    const Token token = checkout.issue("ann");
    stock.create("sku", 5);
    for (const char* ending : {"ROLLBACK", "COMMIT"}) {
      shop.app.begin();
      const auto joined = store.join(native);
      const std::vector<bool> answers{
          likes.on(joined).insert(1), likes.on(joined).insert_many({1, 2}) == std::vector{false, true},
          static_cast<bool>(checkout.on(joined).consume("ann", token)),
          static_cast<bool>(stock.on(joined).update("sku", [](int n) { return n - 1; }))};
      CHECK(answers == std::vector<bool>(4, true));
      shop.app.run(ending);
    }
    CHECK((likes.contains(2) && !checkout.consume("ann", token) && stock.read("sku")->value == 4));
  });
}

TEST_CASE("a joined update gets past a stale snapshot, or aborts", "[.server]") {
  Shop shop;
  shop.visit(shop.app, [&](const auto& store, auto* native) {
    const VersionedUpdate stock{store, "stock", of<int>};
    const auto take = [](int n) { return n - 1; };
    stock.create("sku", 5);
    bool first = true;
    const bool applied = until_committed(shop.app, "REPEATABLE READ", [&] {
      const auto joined = stock.on(store.join(native));
      std::ignore = joined.read("sku");
      if (std::exchange(first, false)) std::ignore = stock.update("sku", take);
      return static_cast<bool>(joined.update("sku", take));
    });
    CHECK((applied && stock.read("sku")->value == 3));
  });
}

}  // namespace idem::test
