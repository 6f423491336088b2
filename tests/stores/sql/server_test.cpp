// PostgreSQL and MySQL behind a network that breaks.

#include "shop.hpp"
#include "support/proxy.hpp"

namespace idem::test {
namespace {

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

/// What a call on a store at `url` fails with. The handler must not run.
std::string failure_at(const std::string& url, SqlOptions options = {}) {
  try {
    std::ignore = SqlStore{std::move(options), url}.transact(
        "k", [](Session&) -> int { throw Failure{"the handler ran"}; });
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// What is in the request that commits, and not in a handler's.
constexpr const char* commit_text = "req:";

}  // namespace

TEST_CASE("calls take the fewest round trips", "[.outage]") {
  Proxy proxy{server().port()};
  Shop shop{patient(), address(proxy.port())};
  const auto trips = [&](const std::function<void()>& work) {
    const std::size_t before = proxy.round_trips();
    work();
    return proxy.round_trips() - before;
  };
  const auto plain = [&] { std::ignore = shop.run("plain", [] { return 1; }); };
  const auto transacted = [&] { std::ignore = shop.transact("transacted", shop.debiting()); };
  std::ignore = shop.run("uses-up-the-first-purge", [] { return 1; });
  CHECK(trips(plain) == 2);
  CHECK(trips(plain) == 1);
  CHECK(trips(transacted) == 2 + 2);  // The debit has two statements.

  const std::vector<Key> keys = numbered_keys(0, 10'000);
  const DedupKey seen{shop.any(), "seen"};
  // On a new thread, since one whose batches have had duplicates reads the keys first.
  const std::size_t batch = trips([&] { in_background([&] { return seen.insert_many(keys); }).get(); });
  CHECK(batch == (backend() == Backend::postgres ? 4 : 8));

  // PostgreSQL is also sent a ROLLBACK, whose answer the caller does not wait for. `state` collects it.
  std::ignore = shop.run("uses-up-the-next-purge", [] { return 1; });
  const auto replay = [&] {
    transacted();
    std::ignore = shop.state("transacted");
  };
  // It takes the key to be new, as the last one was.
  CHECK(trips(replay) == 1 + (backend() == Backend::postgres ? 3 : 1));
  CHECK(trips(replay) == 1 + (backend() == Backend::postgres ? 2 : 1));
  CHECK(trips(replay) == 1 + 1);
  CHECK(proxy.connections() == 1);

  Session app{proxy.port()};
  app.begin();
  const auto joined = [&] { std::ignore = shop.run_joined(app, "joined", [](Session&) { return 1; }); };
  CHECK(trips(joined) == (backend() == Backend::postgres ? 2 : 6));
  CHECK(trips(joined) == (backend() == Backend::postgres ? 2 : 3));
}

TEST_CASE("a commit whose reply is lost is found, and not repeated", "[.outage]") {
  Proxy proxy{server().port()};
  Shop shop{patient(), address(proxy.port())};
  int runs = 0;
  const auto outcome = shop.transact("k", [&](Session& session) {
    ++runs;
    proxy.drop_next_reply(commit_text);
    return shop.debit(session);
  });
  CHECK(proxy.faults() == 1);
  CHECK(outcome.status() == Status::executed);
  CHECK(outcome.value() == 90);
  CHECK(runs == 1);
  CHECK(shop.balance() == 90);
}

TEST_CASE("a commit that arrives late is not overtaken by the retry", "[.outage]") {
  Proxy proxy{server().port()};
  Shop shop{patient(), address(proxy.port())};
  const auto debit = [&](Session& session) {
    proxy.hold_next_request(commit_text);
    return shop.debit(session);
  };
  auto outcome = in_background([&] { return shop.transact("k", debit); });
  await_waiters();
  proxy.release_held();
  CHECK(outcome.get().status() == Status::executed);
  CHECK(shop.balance() == 90);
}

TEST_CASE("a write whose reply is lost says maybe, and is not resent", "[.outage]") {
  Proxy proxy{server().port()};
  const Shop shop{patient(), address(proxy.port())};
  REQUIRE(shop.any().put_if("uses-up-the-first-purge", absent, "", 1h));
  proxy.drop_next_reply();
  CHECK_THAT(store_error_of([&] { std::ignore = shop.any().put_if("k", absent, "v", 1h); }),
             ContainsSubstring("maybe: "));
  CHECK(proxy.connections() == 1);
  REQUIRE(shop.any().get("k"));
  proxy.drop_next_reply();
  CHECK(shop.any().get("k"));
  CHECK(proxy.faults() == 2);
}

TEST_CASE("records outlive a crash, and idle connections that died with it cause no error", "[.outage]") {
  const SqlStore store;
  const SqlStore idle;
  in_parallel(3, [&](int thread) { std::ignore = idle.run(thread, [] { return 7; }); });
  server().kill();
  const std::string error = store_error_of(
      [&] { std::ignore = store.run("k", []() -> int { throw Failure{"the handler ran"}; }); });
  server().start();
  CHECK_THAT(error, ContainsSubstring("no: ") && ContainsSubstring("127.0.0.1"));
  CHECK(idle.any().put_if("new", absent, "v", 1h));
  CHECK(idle.run(2, [] { return 0; }).value() == 7);
  CHECK(store.run("k", [] { return 1; }).status() == Status::executed);
}

TEST_CASE("every kind of call gives up on a frozen server", "[.outage]") {
  Shop shop{{.timeout = 1s}};
  const Shop for_large{{.timeout = 1s}};
  const Shop for_transact{{.timeout = 1s}};
  const SqlStore unconnected{{.timeout = 1s}};
  for (const Shop* each : std::array<const Shop*, 3>{&shop, &for_large, &for_transact})
    REQUIRE(each->any().put_if("first", absent, "", 1h));
  shop.app.begin();
  const auto joined = shop.join(shop.app);

  server().freeze();
  const auto error_of = [](std::function<void()> work) {
    return in_background([work = std::move(work)] { return store_error_of(work); });
  };
  std::array errors{error_of([&] { std::ignore = shop.any().put_if("k", absent, "v", 1h); }), error_of([&] {
                      std::ignore =
                          for_large.any().put_if("k", absent, std::string(std::size_t{7} << 20, 'v'), 1h);
                    }),
                    error_of([&] { std::ignore = for_transact.transact("k", for_transact.debiting()); }),
                    error_of([&] { std::ignore = unconnected.any().get("k"); }),
                    error_of([&] { std::ignore = joined->put_if({"j", absent, "v", 1h}); })};
  const auto give_up = std::chrono::steady_clock::now() + 30s;
  for (auto& error : errors) CHECK(error.wait_until(give_up) == std::future_status::ready);
  server().thaw();

  for (std::size_t i = 0; i < errors.size(); ++i) {
    CHECK_THAT(errors.at(i).get(), ContainsSubstring(i < 2 ? "maybe: " : "no: ") &&
                                       (ContainsSubstring("timed out") || ContainsSubstring("timeout")));
  }
  CHECK_FALSE(shop.app.try_run("COMMIT"));
  CHECK(for_transact.transact("k", for_transact.debiting()).value() == 90);
}

TEST_CASE("a handler's own statement may outlast the store's timeout", "[.outage]") {
  const Shop shop{{.timeout = 1s}};
  const auto slow = [](Session& session) {
    session.run(backend() == Backend::postgres ? "SELECT pg_sleep(1.2)" : "SELECT SLEEP(1.2)");
    return 1;
  };
  CHECK(shop.transact("k", slow).recorded());
}

TEST_CASE("errors name their cause and hide the password", "[.outage]") {
  const std::string url = address();
  const auto secret = ContainsSubstring("sesame");
  CHECK_THAT(failure_at(replaced(url, "open", "shut")), ContainsSubstring("password") && !secret);
  CHECK_THAT(failure_at(replaced(url, "/shop", "/nowhere")), ContainsSubstring("nowhere") && !secret);
  CHECK_THAT(failure_at(replaced(url, "open-", "open@")), ContainsSubstring("%40") && !secret);
  CHECK_THAT(failure_at(replaced(url, "open-", "12/")), ContainsSubstring("%2F") && !secret);
  CHECK_THAT(failure_at(replaced(url, "open-", "open%")), ContainsSubstring("%25") && !secret);
  CHECK_THAT(failure_at(replaced(url, "://", "x://")), ContainsSubstring("URL") && !secret);
  CHECK_THAT(failure_at(url + "?misspelt=1"), ContainsSubstring("parameters") && !secret);
  CHECK_THAT(failure_at(""), ContainsSubstring("URL"));
  CHECK(SqlStore{{}, " " + replaced(url, "open-", "open%2D") + "\n"}.run("k", [] { return 1; }).recorded());
}

TEST_CASE("a user without the right to create gets an error, and works once the DDL has run", "[.outage]") {
  const bool on_postgres = backend() == Backend::postgres;
  admin(on_postgres
            ? "CREATE USER clerk PASSWORD 'open-sesame'"
            : "CREATE USER clerk IDENTIFIED BY 'open-sesame'; GRANT SELECT, EXECUTE ON shop.* TO clerk");
  const std::string url = replaced(address(), "app:", "clerk:");
  CHECK_THAT(failure_at(url), ContainsSubstring("denied"));
  const Shop migrated;
  CHECK_THAT(failure_at(url, {.table = migrated.table()}), ContainsSubstring("denied"));
  admin(fmt::format("GRANT SELECT, INSERT, UPDATE, DELETE ON {} TO clerk", migrated.table()));
  CHECK(SqlStore{{.table = migrated.table()}, url}.transact("k", [](Session&) { return 1; }).recorded());
}

TEST_CASE("a server's report of a full disk becomes StoreFull, and replays go on", "[.outage]") {
  Shop shop;
  REQUIRE(shop.transact("earlier", shop.debiting()).recorded());
  // MariaDB has to write to replay a younger record.
  shop.app.run(fmt::format("UPDATE {} SET written_at = written_at - 600000000", shop.table()));
  admin(fmt::format(
      fmt::runtime(backend() == Backend::postgres
                       ? "CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE "
                         "disk_full; END $$; "
                         "CREATE TRIGGER fill AFTER INSERT ON {} FOR EACH ROW EXECUTE FUNCTION fill()"
                       : "CREATE TRIGGER fill AFTER INSERT ON {} FOR EACH ROW SIGNAL SQLSTATE 'HY000' SET "
                         "MYSQL_ERRNO = 1114"),
      shop.table()));
  CHECK_THROWS_AS(shop.transact("k", shop.debiting()), StoreFull);
  CHECK(shop.transact("earlier", shop.debiting()).value() == 90);
  CHECK(shop.balance() == 90);
}

TEST_CASE("the table may be in another schema", "[.outage]") {
  admin(backend() == Backend::postgres ? "CREATE SCHEMA guards AUTHORIZATION app"
                                       : "CREATE DATABASE guards; GRANT ALL ON guards.* TO app");
  Shop shop{{.table = "guards.records"}};
  shop.app.run(
      "INSERT INTO guards.records (record_key, value, version, written_at, expires_at) VALUES ('old', '', 1, "
      "1, 1)");
  CHECK(shop.transact("k", shop.debiting()).recorded());
  CHECK(shop.app.number("SELECT count(*) FROM guards.records") == 1);
}

}  // namespace idem::test
