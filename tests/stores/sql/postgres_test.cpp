#include "certificate.hpp"
#include "shop.hpp"

namespace idem::test {

TEST_CASE("a parameter's '@' is not taken for the end of a login", "[.postgres]") {
  CHECK_THROWS_AS(PostgresStore{"postgresql://host?password=a@b"}, InvalidArgument);
  CHECK_THROWS_AS(MysqlStore{"mysql://host?password=a@b/shop"}, InvalidArgument);
}

TEST_CASE("a replay writes no WAL, and a transaction commits once", "[.postgres]") {
  Shop shop;
  REQUIRE(shop.transact("k", shop.debiting()).recorded());
  const auto position = [&] { return shop.app.run("SELECT pg_current_wal_insert_lsn()"); };
  // The server logs a little of its own now and then.
  const auto replays_leave_no_trace = [&] {
    const std::string before = position();
    for (int i = 0; i < 10; ++i) {
      std::ignore = shop.run("k", [] { return 0; });
      std::ignore = shop.transact("k", shop.debiting());
    }
    return position() == before;
  };
  CHECK(eventually(replays_leave_no_trace));

  admin("CREATE EXTENSION pg_walinspect");
  const std::string before = position();
  REQUIRE(shop.transact("next", shop.debiting()).recorded());
  CHECK(admin(fmt::format("SELECT count(*) FROM pg_get_wal_records_info('{}', pg_current_wal_flush_lsn()) "
                          "WHERE record_type = 'COMMIT'",
                          before)) == "1");
}

TEST_CASE("a run of replays is answered by reads, however the record was written", "[.postgres]") {
  Shop shop{{.max_connections = 1}};
  REQUIRE(shop.run("plain", [] { return 1; }).recorded());
  for (const char* key : {"first", "second"}) REQUIRE(shop.transact(key, shop.debiting()).recorded());
  for (int i = 0; i < 2; ++i) REQUIRE(shop.transact("first", shop.debiting()).status() == Status::replayed);
  shop.app.run(fmt::format("DROP FUNCTION {}_put_v1", shop.table()));
  for (const char* key : {"plain", "first", "second"})
    CHECK(shop.transact(key, shop.debiting()).status() == Status::replayed);
}

TEST_CASE("a new, failed or expired key runs after a run of replays", "[.postgres]") {
  Shop shop{{.max_connections = 1}};
  CHECK_THROWS_AS(shop.transact("failed", [](Session&) -> int { throw Failure{"declined"}; }), Failure);
  REQUIRE(shop.any().put_if("req:pay:expired", absent, "v", 1us));
  REQUIRE(shop.transact("k", shop.debiting()).recorded());
  const bool transacts = GENERATE(false, true);
  const auto call = [&](const Key& key) {
    return (transacts ? shop.transact(key, shop.debiting()) : shop.run(key, [] { return 0; })).status();
  };
  for (const char* key : {"new", "failed", "expired"}) {
    for (int i = 0; i < 4; ++i) CHECK(call("k") == Status::replayed);
    CHECK(call(key) == Status::executed);
  }
}

TEST_CASE("a batch keeps its duplicates out of the server's log, with or without its function",
          "[.postgres]") {
  const std::string table = Shop{}.table();
  const std::string hindrance =
      GENERATE("", "DROP FUNCTION {0}_insert_v1", "REVOKE ALL ON FUNCTION {0}_insert_v1 FROM PUBLIC");
  admin(fmt::format(
      fmt::runtime("CREATE USER {0} PASSWORD 'open-sesame'; GRANT ALL ON {0} TO {0}; " + hindrance), table));
  std::string url = address();
  const DedupKey seen{SqlStore{{.table = table}, url.replace(url.find("app:"), 3, table)}.any(), "seen"};
  // On a new thread, since one whose batches have had duplicates reads the keys first.
  const auto insert = [&](const std::vector<Key>& keys) {
    return in_background([&] { return seen.insert_many(keys); }).get();
  };
  CHECK(insert({"private-a", "private-b"}) == std::vector{true, true});
  CHECK(insert({"private-c", "private-b"}) == std::vector{true, false});
  CHECK_THAT(postgres().log(), ContainsSubstring("ready to accept") && !ContainsSubstring("private-"));
}

TEST_CASE("a table without the batch function gets it from the next store", "[.postgres]") {
  const std::string table = Shop{}.table();
  Session{}.run(fmt::format("DROP FUNCTION {}_insert_v1", table));
  CHECK_FALSE(SqlStore{{.table = table}}.any().get("k"));
  CHECK(admin(fmt::format("SELECT count(*) FROM pg_proc WHERE proname = '{}_insert_v1'", table)) == "1");
}

TEST_CASE("a batch goes to its store's table, though the function is another schema's", "[.postgres]") {
  Session app;
  app.run("CREATE SCHEMA tenant");
  for (const char* table : {"public.batched", "tenant.batched"})
    REQUIRE_FALSE(SqlStore{{.table = table}}.any().get("k"));
  app.run("DROP FUNCTION tenant.batched_insert_v1");
  const SqlStore store{{.table = "batched", .on_connect = "SET search_path = tenant, public"}};
  const DedupKey seen{store.any(), "seen"};
  CHECK(in_background([&] { return seen.insert_many(std::vector<Key>{"a", "b"}); }).get() ==
        std::vector{true, true});
  CHECK_FALSE(seen.insert("a"));
  CHECK(app.number("SELECT count(*) FROM public.batched") == 0);
}

TEST_CASE("a function that would write to another schema's table is refused", "[.postgres]") {
  Session app;
  app.run("CREATE SCHEMA billing");
  const SqlStore creator{{.table = "twin", .on_connect = "SET search_path = billing"}};
  REQUIRE(creator.any().put_if("k", absent, "v", 1h));
  REQUIRE_FALSE(SqlStore{{.table = "public.twin"}}.any().get("k"));
  const auto write_again = [] {
    return SqlStore{{.table = "billing.twin"}}.any().put_if("k", absent, "v", 1h);
  };
  CHECK_THROWS_WITH(write_again(), ContainsSubstring("would write to another table"));

  app.run("DROP FUNCTION billing.twin_put_v1");
  CHECK_FALSE(write_again());
  CHECK_FALSE(creator.any().put_if("k", absent, "v", 1h));
}

TEST_CASE("long values are compressed with LZ4, beside those of a table that was not", "[.postgres]") {
  Shop shop;
  const std::string value(70'000, 'v');
  REQUIRE(shop.any().put_if("new", absent, value, 1h));
  shop.app.run(fmt::format("ALTER TABLE {} ALTER value SET COMPRESSION pglz", shop.table()));
  REQUIRE(shop.any().put_if("old", absent, value, 1h));
  CHECK(shop.app.run("SELECT string_agg(pg_column_compression(value), ' ' ORDER BY record_key) FROM " +
                     shop.table()) == "lz4 pglz");
  for (const char* key : {"new", "old"}) CHECK(shop.any().get(key).value().value == value);
}

TEST_CASE("a server that refuses LZ4 gets its table all the same", "[.postgres]") {
  admin(
      "CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN "
      "IF current_query() LIKE '%plain_records%' THEN RAISE 'refused'; END IF; END $$; "
      "CREATE EVENT TRIGGER refusal ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION "
      "refuse()");
  CHECK(SqlStore{{.table = "plain_records"}}.any().put_if("k", absent, std::string(70'000, 'v'), 1h));
  CHECK(admin("SELECT pg_column_compression(value) FROM plain_records") == "pglz");
  admin("DROP FUNCTION refuse CASCADE");
}

TEST_CASE("plain writes succeed where transactions default to SERIALIZABLE", "[.postgres]") {
  const SqlStore store{
      {.timeout = patience, .on_connect = "SET default_transaction_isolation = serializable"}};
  const VersionedUpdate counter{store.any(), "counter", of<int>, {.deadline = patience}};
  counter.create("n", 0);
  in_parallel(4, [&](int) {
    for (int i = 0; i < 20; ++i) std::ignore = counter.update("n", [](int n) { return n + 1; });
  });
  CHECK(counter.read("n").value().value == 80);
}

TEST_CASE("a commit that gave up waiting for its synchronous standby is not believed", "[.postgres]") {
  const Shop shop{patient()};
  REQUIRE(shop.any().put_if("uses-up-the-first-purge", absent, "", 1h));
  admin("ALTER SYSTEM SET synchronous_standby_names = 'absent'");
  admin("SELECT pg_reload_conf()");
  // The setting takes effect a moment later.
  std::atomic<bool> stop = false;
  auto outcome = in_background([&] {
    for (int i = 0; !stop; ++i) std::ignore = shop.transact(i, shop.debiting());
  });
  CHECK(eventually([] {
    return admin("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == "t";
  }));
  stop = true;
  admin("ALTER SYSTEM RESET synchronous_standby_names");
  admin("SELECT pg_reload_conf()");
  CHECK_THROWS_AS(outcome.get(), OutcomeUnknown);
}

TEST_CASE("a handler has its session's lock timeout, whatever its claim met", "[.postgres]") {
  const Shop shop{{.max_connections = 1, .on_connect = "SET lock_timeout = '7s'"}};
  const auto seconds = [](Session& session) { return static_cast<int>(session.number("SHOW lock_timeout")); };
  CHECK(shop.transact("new", seconds).value() == 7);
  CHECK_THROWS_AS(shop.transact("failed", [](Session&) -> int { throw Failure{"declined"}; }), Failure);
  CHECK(shop.transact("failed", seconds).value() == 7);
  REQUIRE(shop.any().put_if("req:pay:expired", absent, "v", 1us));
  CHECK(shop.transact("expired", seconds).value() == 7);
  REQUIRE(shop.transact("sets", [](Session& session) { return session.run("SET lock_timeout = '9s'"), 0; }));
  CHECK(shop.transact("later", seconds).value() == 9);
}

TEST_CASE("a handler that leaves results unread commits nothing", "[.postgres]") {
  Shop shop;
  const auto careless = [&](Session& session) {
    return shop.debit(session) + PQsendQuery(std::get<PGconn*>(session.native()), "SELECT 1");
  };
  CHECK_THROWS_WITH(shop.transact("k", careless), ContainsSubstring("unread"));
  CHECK(shop.transact("k", shop.debiting(), {.wait = patience}).value() == 90);
}

TEST_CASE("a handler that removes its claim commits nothing", "[.postgres]") {
  Shop shop;
  const auto removing = [&](Session& session) {
    session.run("DELETE FROM " + shop.table());
    return shop.debit(session);
  };
  CHECK_THROWS_WITH(shop.transact("k", removing), ContainsSubstring("removed or hid the claim"));
  CHECK(shop.balance() == 100);
}

TEST_CASE("a transaction that the handler began is never taken for the claim's", "[.postgres]") {
  Shop shop;
  const std::string stray =
      fmt::format("ROLLBACK; BEGIN; UPDATE {} SET balance = 0 WHERE id = 2; ", shop.accounts);
  const std::string ending =
      GENERATE("COMMIT AND CHAIN", "COMMIT; BEGIN READ ONLY", "COMMIT; BEGIN ISOLATION LEVEL SERIALIZABLE");
  const auto restarting = [&](Session& session) {
    session.run(stray + ending);
    return 0;
  };
  CHECK_THROWS_WITH(shop.transact("k", restarting), ContainsSubstring("ended the transaction"));
  CHECK(shop.transact("k", shop.debiting()).status() == Status::in_progress);
  CHECK(shop.balance(1) == 100);
}

TEST_CASE("a handler may leave its transaction read-only", "[.postgres]") {
  Shop shop;
  const auto cautious = [&](Session& session) {
    const int balance = shop.debit(session);
    session.run("SET TRANSACTION READ ONLY");
    return balance;
  };
  CHECK(shop.transact("k", cautious).recorded());
  CHECK(shop.balance() == 90);
}

TEST_CASE("a deferred constraint that fails the commit is recorded as a failure", "[.postgres]") {
  Shop shop;
  shop.app.run(
      fmt::format("UPDATE {0} SET balance = 90 WHERE id = 2; ALTER TABLE {0} ADD UNIQUE (balance) DEFERRABLE "
                  "INITIALLY DEFERRED",
                  shop.accounts));
  CHECK_THAT(store_error_of([&] { std::ignore = shop.transact("k", shop.debiting()); }),
             ContainsSubstring("no: ") && ContainsSubstring("23505"));
  CHECK(shop.state("k") == RecordState::failed);
}

TEST_CASE("libpq's TLS parameters apply", "[.postgres]") {
  const Certificate trusted;
  const Certificate other;
  const PostgresServer secure{
      {"--ssl=on", "--ssl_cert_file=" + trusted.file, "--ssl_key_file=" + trusted.key}};
  const auto write = [](const std::string& url) {
    return SqlStore{{}, url}.any().put_if("k", absent, std::string(1 << 20, 'v'), 1h);
  };
  CHECK(write(secure.url() + "?sslmode=verify-full&sslrootcert=" + trusted.file));
  CHECK_THROWS_WITH(write(secure.url() + "?sslmode=verify-full&sslrootcert=" + other.file),
                    ContainsSubstring("certificate"));
  CHECK_THROWS_WITH(write(postgres().url() + "?sslmode=require"), ContainsSubstring("SSL"));
}

}  // namespace idem::test
