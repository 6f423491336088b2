#include "shop.hpp"
#include "support/proxy.hpp"

namespace idem::test {
namespace {

std::int64_t old_rows(Shop& shop) {
  return shop.app.number(fmt::format("SELECT count(*) FROM {} WHERE record_key LIKE 'old:%'", shop.table()));
}

/// A shop with 800 expired rows, whose last purge found a full batch and whose next write purges again.
struct BackloggedShop : Shop {
  explicit BackloggedShop(SqlOptions options, const std::string& where = address())
      : Shop{std::move(options), where} {
    add_expired_rows(1200);
    make_purge_due();
  }

  void make_purge_due() {
    std::ignore = DedupKey{any(), "seen"}.insert_many(numbered_keys(200 * rounds++, 200));
  }

  /// Until `app` ends its transaction, a purge waits for it.
  void hold_up_purges() {
    const std::string touch = fmt::format("UPDATE {} SET balance = 0 WHERE id = 2", accounts);
    admin(backend() == Backend::postgres
              ? fmt::format("CREATE FUNCTION {0}_touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {1}; "
                            "RETURN NULL; END $$; "
                            "CREATE TRIGGER touch AFTER DELETE ON {0} EXECUTE FUNCTION {0}_touch()",
                            table(), touch)
              : fmt::format("CREATE TRIGGER {0}_touch AFTER DELETE ON {0} FOR EACH ROW {1}", table(), touch));
    app.begin();
    app.run(touch);
  }

  int rounds = 0;
};

}  // namespace

TEST_CASE("writes purge expired rows, a batch at a time") {
  Shop shop;
  shop.add_expired_rows(2000);
  REQUIRE(shop.any().put_if("new:first", absent, "v", forever));
  CHECK(old_rows(shop) == 1600);

  std::ignore = DedupKey{shop.any(), "seen"}.insert_many(numbered_keys(0, 1000));
  REQUIRE(shop.any().put_if("new:last", absent, "v", 1h));
  CHECK(eventually([&] { return old_rows(shop) == 0; }));
  CHECK(shop.app.number("SELECT count(*) FROM " + shop.table()) == 1002);
}

TEST_CASE("purges grow rare while they find nothing, and keep pace again once rows expire") {
  detail::sql::PurgeSchedule schedule;
  const auto purges_in = [&](int added_rows, std::size_t found) {
    int purges = 0;
    for (int i = 0; i < added_rows; ++i) {
      schedule.count({"k", absent, "v", 1h});
      for (std::size_t due = schedule.take_due(); due > 0; --due, ++purges) schedule.note_purged(found);
    }
    return purges;
  };
  // Two at the first row, and one each after 800, 1,600 and 3,200 more.
  CHECK(purges_in(5601, 0) == 5);
  CHECK(purges_in(64'000, 0) == 10);
  CHECK(purges_in(6400, 400) == 1);
  CHECK(purges_in(2000, 1) == 10);
}

TEST_CASE("rewriting rows does not hasten the purge") {
  Shop shop;
  Version version = shop.any().put_if("uses-up-the-first-purge", absent, "", 1h).version;
  shop.add_expired_rows(3);
  for (int i = 0; i < 250; ++i)
    version = shop.any().put_if("uses-up-the-first-purge", version, "", 1h).version;
  CHECK(shop.app.number("SELECT count(*) FROM " + shop.table()) == 4);
}

TEST_CASE("purging neither waits for nor deletes a row that is being taken again", "[.server]") {
  Shop shop{patient()};
  Session retaker;
  retaker.begin();
  const auto joined = shop.join(retaker);
  REQUIRE(joined->put_if({"uses-up-the-first-purge", absent, "", 1h}));
  shop.add_expired_rows(3);
  REQUIRE(joined->put_if({"old:1", absent, "retaken", 1h}));

  REQUIRE(SqlStore{{.table = shop.table()}}.any().put_if("purges", absent, "", 1h));
  retaker.run("COMMIT");
  CHECK(old_rows(shop) == 1);
  CHECK(shop.any().get("old:1").value().value == "retaken");
}

TEST_CASE("calls do not wait for a large purge, which commits although its store is idle", "[.server]") {
  BackloggedShop shop{patient()};
  shop.hold_up_purges();
  auto calls = in_background([&] {
    return shop.run("starts-the-purge", [] { return 1; }).recorded() &&
           shop.transact("k", shop.debiting()).recorded();
  });
  // A call that waited would go on after twice as long.
  CHECK(calls.wait_for(patience / 4) == std::future_status::ready);
  CHECK(calls.get());
  await_waiters();
  CHECK(old_rows(shop) == 800);
  shop.app.run("ROLLBACK");
  CHECK(eventually([&] { return old_rows(shop) == 400; }));
}

TEST_CASE("a call waits for its purge if it would not wait for the purge's locks, or the last one still runs",
          "[.postgres]") {
  const bool patient_for_locks = GENERATE(false, true);
  BackloggedShop shop{patient_for_locks ? patient() : impatient()};
  shop.hold_up_purges();
  if (patient_for_locks) shop.make_purge_due();
  auto call = in_background([&] { return shop.run("starts-a-purge", [] { return 1; }).recorded(); });
  await_waiters();
  CHECK(call.wait_for(300ms) == std::future_status::timeout);
  shop.app.run("ROLLBACK");
  CHECK(call.get());
}

TEST_CASE("purges that nobody waits for keep to max_connections", "[.outage]") {
  Proxy proxy{server().port()};
  SqlOptions options = patient();
  options.max_connections = GENERATE(as<std::size_t>{}, 1, 2);
  BackloggedShop shop{options, address(proxy.port())};
  for (int purge = 0; purge < 4; ++purge) shop.make_purge_due();
  CHECK(eventually([&] { return old_rows(shop) == 0; }));
  CHECK(proxy.connections() <= options.max_connections);
}

TEST_CASE("a purge that is stuck costs its connection, and no call", "[.server]") {
  BackloggedShop shop{{.max_connections = 1, .timeout = 6s}};
  shop.hold_up_purges();
  CHECK(shop.transact("k", shop.debiting()).recorded());
  CHECK(old_rows(shop) == 800);
}

TEST_CASE("a connection that has purged still refuses what a handler writes after its rollback", "[.mysql]") {
  BackloggedShop shop{{.max_connections = 1}};
  const auto straying = [&](Session& session) {
    session.run("ROLLBACK");
    return session.try_run(fmt::format("UPDATE {} SET balance = 0", shop.accounts)) ? 1 : 0;
  };
  CHECK_THROWS_WITH(shop.transact("k", straying), ContainsSubstring("the handler"));
  CHECK(old_rows(shop) == 400);
  CHECK(shop.balance() == 100);
}

}  // namespace idem::test
