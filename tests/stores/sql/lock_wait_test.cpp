// What a write finds after it has waited for someone's open transaction.

#include <thread>

#include "shop.hpp"

namespace idem::test {

TEST_CASE("a write that waited for a takeover sees the winner, not the expired row") {
  Shop shop{patient()};
  REQUIRE(shop.any().put_if("k", absent, "expired", 1us));
  shop.app.begin();
  const Version winner = shop.join(shop.app)->put_if({"k", absent, "winner", 1h}).version;
  auto loser = in_background([&] { return shop.any().put_if("k", absent, "loser", 1h); });
  await_waiters();
  shop.app.run("COMMIT");
  const PutResult result = loser.get();
  REQUIRE_FALSE(result);
  CHECK(result.current.value().value == "winner");
  CHECK(result.current.value().version == winner);
}

TEST_CASE("a result is recorded although its write meets a lock for longer than lock_wait") {
  Shop shop{impatient()};
  std::future<void> release;
  const auto outcome = shop.run("k", [&] {
    shop.app.begin();
    shop.app.run(fmt::format("UPDATE {} SET written_at = written_at + 1", shop.table()));
    release = in_background([&] {
      // MySQL waits a whole second.
      std::this_thread::sleep_for(backend() == Backend::mysql ? 1500ms : 600ms);
      shop.app.run("ROLLBACK");
    });
    return 7;
  });
  release.get();
  CHECK(outcome.value() == 7);
  CHECK(shop.run("k", [] { return 8; }).value() == 7);
}

TEST_CASE("a write is stamped after its wait") {
  Shop shop{patient()};
  const std::string ending = GENERATE("ROLLBACK", "COMMIT");
  shop.app.begin();
  const auto joined = shop.join(shop.app);
  const Version first = joined->put_if({"k", absent, "rival", 1h}).version;
  auto waiter = in_background([&] { return shop.any().put_if("k", absent, "waiter", 1h); });
  await_waiters();
  std::this_thread::sleep_for(20ms);
  const Version last = joined->put_if({"k", first, "gone at once", 1us}).version;
  REQUIRE(last > first);
  shop.app.run(ending);
  CHECK(waiter.get().version > last);
  CHECK(shop.app.number("SELECT written_at FROM " + shop.table()) > detail::sql::to_column(last));
}

TEST_CASE("a version that expired during the wait no longer matches") {
  Shop shop{patient()};
  const Version version = shop.any().put_if("k", absent, "v", 400ms).version;
  shop.app.begin();
  shop.app.run(fmt::format("UPDATE {} SET written_at = written_at + 1", shop.table()));
  auto waiter = in_background([&] { return shop.any().put_if("k", version, "late", 1h); });
  REQUIRE(eventually([&] { return !shop.any().get("k"); }));
  shop.app.run("ROLLBACK");
  const PutResult result = waiter.get();
  CHECK_FALSE(result);
  CHECK_FALSE(result.current);
}

TEST_CASE("of the waiters behind an insert that rolls back, exactly one wins") {
  Shop shop{patient()};
  shop.app.begin();
  REQUIRE(shop.join(shop.app)->put_if({"k", absent, "v", 1h}));
  const auto put = [&] { return shop.any().put_if("k", absent, "v", 1h) ? 1 : 0; };
  const auto pay = [&] { return shop.transact("k", shop.debiting()).status() == Status::executed ? 1 : 0; };
  REQUIRE(shop.run_joined(shop.app, "k", [](Session&) { return 0; }).status() == Status::executed);
  std::array puts{in_background(put), in_background(put), in_background(put)};
  std::array pays{in_background(pay), in_background(pay), in_background(pay)};
  await_waiters(6);
  shop.app.run("ROLLBACK");
  CHECK(puts[0].get() + puts[1].get() + puts[2].get() == 1);
  CHECK(pays[0].get() + pays[1].get() + pays[2].get() == 1);
  CHECK(shop.balance() == 90);
}

TEST_CASE("a duplicate of an open transaction waits a bounded time, and replays are not held up") {
  Shop shop{impatient()};
  REQUIRE(shop.transact("earlier", shop.debiting()).value() == 90);
  OpenTransaction first{shop, "k"};
  auto plain = in_background([&] { return shop.run("k", [] { return 0; }); });
  CHECK(shop.transact("k", shop.debiting()).status() == Status::in_progress);
  CHECK(plain.get().status() == Status::in_progress);
  CHECK(shop.transact("earlier", shop.debiting()).status() == Status::replayed);

  auto waiting = in_background([&] { return shop.transact("k", shop.debiting(), {.wait = patience}); });
  await_waiters();
  CHECK(first.commit() == Status::executed);
  CHECK(waiting.get().value() == 80);
  CHECK(shop.balance() == 80);
}

TEST_CASE("a duplicate's wait is bounded where even reads take locks", "[.mysql]") {
  SqlOptions options = impatient();
  options.on_connect = "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE";
  Shop shop{options};
  if (GENERATE(false, true))
    CHECK_THROWS_AS(shop.transact("k", [](Session&) -> int { throw Failure{"declined"}; }), Failure);
  OpenTransaction first{shop, "k"};
  CHECK(shop.transact("k", shop.debiting()).status() == Status::in_progress);
}

TEST_CASE("a claim's wait for the whole table is bounded too", "[.postgres]") {
  Shop shop{impatient()};
  REQUIRE(shop.transact("uses-up-the-first-purge", shop.debiting()).recorded());
  shop.app.begin();
  shop.app.run(fmt::format("LOCK TABLE {} IN SHARE MODE", shop.table()));
  CHECK(shop.transact("k", shop.debiting()).status() == Status::in_progress);
}

TEST_CASE("a read's wait for the whole table is bounded", "[.postgres]") {
  Shop shop{impatient()};
  shop.app.begin();
  shop.app.run("LOCK TABLE " + shop.table());
  CHECK_THROWS_AS(shop.any().get("k"), KeyBusy);
}

TEST_CASE("a duplicate waits for a transaction that is changing its key, even after many duplicates",
          "[.postgres]") {
  Shop shop{impatient()};
  const Version version = shop.any().put_if("k", absent, "v", 1h).version;
  for (int i = 0; i < 4; ++i) REQUIRE_FALSE(shop.any().put_if("k", absent, "v", 1h));
  shop.app.begin();
  REQUIRE(shop.join(shop.app)->put_if({"k", version, "erased", 1us}));
  CHECK_THROWS_AS(shop.any().put_if("k", absent, "v", 1h), KeyBusy);
  shop.app.run("COMMIT");
  CHECK(shop.any().put_if("k", absent, "v", 1h));
}

TEST_CASE("a plain write behind an open transaction throws KeyBusy") {
  Shop shop{impatient()};
  shop.app.begin();
  REQUIRE(shop.join(shop.app)->put_if({"k", absent, "v", 1h}));
  CHECK_THROWS_AS(shop.any().put_if("k", absent, "v", 1h), KeyBusy);
  shop.app.run("ROLLBACK");
  CHECK(shop.any().put_if("k", absent, "v", 1h));
}

}  // namespace idem::test
