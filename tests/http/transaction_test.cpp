#include <idem/stores/sqlite.hpp>

#include "http/adapters.hpp"
#include "support/process.hpp"

namespace idem::test {
namespace {

/// Adds a row, and gives the count of rows.
sqlite3_int64 add_row(sqlite3* db) {
  if (sqlite3_exec(db, "INSERT INTO charges VALUES (1)", nullptr, nullptr, nullptr) != SQLITE_OK)
    throw std::runtime_error{sqlite3_errmsg(db)};
  return sqlite3_last_insert_rowid(db);
}

TEST_CASE("in a transaction, a failed response takes the handler's writes with it") {
  const TempFolder folder;
  const SqliteStore store{folder / "shop.db", {.on_connect = "CREATE TABLE IF NOT EXISTS charges (amount)"}};
  const RequestIdRegistry payments{store, "payments"};
  std::atomic<int> runs = 0;
  const auto charge = [&](auto& transaction) {
    const auto rows = add_row(transaction.native());
    if (++runs == 1) throw std::runtime_error{"declined"};
    return http::Response{runs == 2 ? 503 : 201, {}, fmt::format("{} rows", rows)};
  };

  const http::RouteOptions options{.required = false};
  std::unique_ptr<WebServer> server;
  if (GENERATE(Adapter::httplib, Adapter::beast) == Adapter::httplib) {
    const auto handler = [&](const auto&, auto& out, auto& transaction) { fill(out, charge(transaction)); };
    server = std::make_unique<HttplibServer>(
        http::guard(payments, httplib_user, http::in_transaction(handler), options));
  } else {
    const auto handler = [&](const auto&, auto& transaction, Attempt&) {
      return for_beast(charge(transaction));
    };
    server = std::make_unique<BeastServer>(BeastServer::PlainHandler{
        http::beast::guard(payments, beast_user, http::in_transaction(handler), options)});
  }

  CHECK(server->send().summary() == "500 urn:idem:failed");
  CHECK(server->send().summary() == "503 1 rows");
  CHECK(server->send().summary() == "201 1 rows");
  CHECK(server->send().summary() == "201 1 rows, replayed");
  CHECK(server->send({.key = ""}).summary() == "201 2 rows");
  CHECK(server->send({.key = ""}).summary() == "201 3 rows");
}

}  // namespace
}  // namespace idem::test
