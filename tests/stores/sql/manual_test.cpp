// The code that docs/sql-stores.md and docs/transactions.md show.

#include "shop.hpp"

namespace manual {
namespace {

using namespace std::chrono_literals;

void execute(PGconn* db, const std::string& sql) { idem::test::Session{db}.run(sql); }

}  // namespace

TEST_CASE("the manual's SQL examples work", "[.postgres]") {
  const std::string url = idem::test::address();
  const idem::test::Session session;
  PGconn* const db = std::get<PGconn*>(session.native());
  execute(db,
          "CREATE TABLE stock (sku text PRIMARY KEY, count int, version int); INSERT INTO stock VALUES "
          "('tea', 9, 0)");
  const auto debit = [](PGconn* connection) {
    return idem::test::Session{connection}.number("UPDATE stock SET count = count - 1 RETURNING count");
  };
  const std::string user_id = "ann";
  const std::string body = "one tea";
  std::string request_id = "first";

  idem::PostgresStore store{url, {.table = "idempotency", .max_connections = 32}};
  idem::RequestIdRegistry payments{store, "payments"};

  auto paid = payments.transact({user_id, request_id}, idem::fingerprint(body), [&](auto& tx) {
    return debit(tx.native());  // sqlite3*, PGconn* or MYSQL*
  });
  CHECK(paid.value() == 8);

  request_id = "second";
  execute(db, "BEGIN");  // On SQLite: BEGIN IMMEDIATE
  auto joined = payments.on(store.join(db));
  auto outcome = joined.run({user_id, request_id}, idem::fingerprint(body), [&] { return debit(db); });
  execute(db, "COMMIT");
  CHECK(outcome.value() == 7);

  const idem::SqlTable stock{"stock", "sku", "version"};

  auto row = stock.read(db, "tea", {"count"});
  auto changed = stock.update_if(db, "tea", row->version(), {{"count", row->get<int>("count") - 1}});

  auto sold = stock.update(db, "tea", {"count"}, [](const idem::SqlRow& now) {
    return idem::SqlAssignments{{"count", now.get<int>("count") - 1}};
  });
  CHECK((changed && sold));

  execute(db, "BEGIN");  // On SQLite: BEGIN IMMEDIATE
  if (stock.lock(db, "tea", 2s) == idem::RowLock::locked) debit(db);
  execute(db, "COMMIT");
  CHECK(stock.read(db, "tea", {"count"})->get<int>("count") == 4);
}

}  // namespace manual
