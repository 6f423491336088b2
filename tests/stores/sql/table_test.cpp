#include "shop.hpp"

namespace idem::test {
namespace {

/// A table with awkward names, and row "7up" at version 0.
struct Stock {
  Stock() {
    const char quote = backend() == Backend::postgres ? '"' : '`';
    const auto named = [&](std::string_view word) { return detail::sql::quote_name(word, quote); };
    const std::string sql_name = named(name);
    app.run(fmt::format(
        "CREATE TABLE {} (sku VARCHAR(20) PRIMARY KEY, {} INTEGER, {} TEXT, photo {}, weight DOUBLE "
        "PRECISION, "
        "sold BOOLEAN, version BIGINT NOT NULL DEFAULT 0)",
        sql_name, named("order"), named(odd_column), backend() == Backend::postgres ? "bytea" : "BLOB"));
    app.run(fmt::format("INSERT INTO {} (sku, {}) VALUES ('7up', 100)", sql_name, named("order")));
  }

  std::optional<SqlRow> read(const SqlValue& key, const std::vector<std::string>& columns = {"order"}) const {
    return std::visit([&](auto* connection) { return table.read(connection, key, columns); }, app.native());
  }
  UpdateResult update_if(const SqlValue& key, Version version, const SqlAssignments& changes) const {
    return std::visit([&](auto* connection) { return table.update_if(connection, key, version, changes); },
                      app.native());
  }
  /// Takes one, unless there are none.
  UpdateResult take(const Session& session, const SqlValue& key = "7up") const {
    const auto next = [](const SqlRow& row) -> std::optional<SqlAssignments> {
      if (row.get<int>("order") == 0) return std::nullopt;
      return SqlAssignments{{"order", row.get<int>("order") - 1}};
    };
    return std::visit(
        [&](auto* connection) { return table.update(connection, key, {"order"}, next, patience); },
        session.native());
  }
  RowLock lock(const Session& session, const SqlValue& key, Duration timeout) const {
    return std::visit([&](auto* connection) { return table.lock(connection, key, timeout); },
                      session.native());
  }

  static constexpr const char* odd_column = "a \"b` ?; --";
  std::string name = "My " + new_table_name();
  SqlTable table{name, "sku"};
  Session app;
};

}  // namespace

TEST_CASE("an update of the application's row is applied, a conflict or missing") {
  const Stock stock;
  const Version seen = stock.read("7up").value().version();
  const UpdateResult applied = stock.update_if("7up", seen, {{"order", 99}});
  CHECK(applied.status() == UpdateStatus::applied);
  CHECK(applied.version() == Version{1});
  const UpdateResult repeated = stock.update_if("7up", seen, {{"order", 98}});
  CHECK(repeated.status() == UpdateStatus::conflict);
  CHECK(repeated.version() == Version{1});
  CHECK(stock.update_if("cola", seen, {{"order", 1}}).status() == UpdateStatus::missing);
  CHECK(stock.update_if(7, Version{1}, {{"order", 1}}).status() == UpdateStatus::missing);
  CHECK(stock.take(stock.app, "' OR ''='").status() == UpdateStatus::missing);
  CHECK(stock.read("7up").value().get<int>("order") == 99);
}

TEST_CASE("values stay values and names stay names") {
  const Stock stock;
  const std::string text = "'); DROP TABLE x; -- \\ $1 ?" + std::string(2000, 'x');
  const std::string bytes{"\0\xff\\x41", 6};
  REQUIRE(stock.update_if("7up", Version{0},
                          {{Stock::odd_column, text},
                           {"photo", SqlBytes{bytes}},
                           {"weight", 0.1 + 0.2},
                           {"sold", true},
                           {"order", nullptr}}));
  const SqlRow row = stock.read("7up", {Stock::odd_column, "photo", "weight", "sold", "order"}).value();
  CHECK(row.get(Stock::odd_column) == text);
  CHECK(row.get("photo") == bytes);
  CHECK(row.get<double>("weight") == 0.1 + 0.2);
  CHECK(row.get<bool>("sold"));
  CHECK(row.is_null("order"));
  CHECK_THROWS_AS(row.get<int>("order"), NoValue);
  CHECK_THROWS_AS(row.get<int>("weight"), InvalidArgument);
  CHECK_THROWS_AS(row.get("unread"), InvalidArgument);
  CHECK_THROWS_WITH(stock.read("7up", {"misspelt"}), ContainsSubstring("misspelt"));
  CHECK_THROWS_AS(stock.update_if("7up", Version{1}, {{"version", 9}}), InvalidArgument);
}

TEST_CASE("the retry loop loses no update and does not oversell") {
  const Stock stock;
  std::atomic<int> sold = 0;
  in_parallel(4, [&](int) {
    const Session session;
    for (int i = 0; i < 30; ++i) sold += stock.take(session) ? 1 : 0;
  });
  CHECK(sold == 100);
  CHECK(stock.take(stock.app).status() == UpdateStatus::declined);
}

TEST_CASE("the retry loop gets past a REPEATABLE READ snapshot", "[.mysql]") {
  Stock stock;
  if (mysql().is_mariadb()) stock.app.try_run("SET innodb_snapshot_isolation = OFF");
  stock.app.begin("REPEATABLE READ");
  REQUIRE(stock.read("7up"));
  REQUIRE(stock.take(Session{}));
  CHECK(stock.take(stock.app).version() == Version{2});
}

TEST_CASE("a row lock excludes others until the transaction ends") {
  Stock stock;
  CHECK_THROWS_AS(stock.lock(stock.app, "7up", 1s), InvalidArgument);
  stock.app.begin();
  CHECK(stock.lock(stock.app, "cola", 1s) == RowLock::missing);
  CHECK(stock.lock(stock.app, "7up", 1s) == RowLock::locked);

  Session rival;
  rival.begin();
  CHECK(stock.lock(rival, "7up", 0s) == RowLock::timed_out);
  auto waiting = in_background([&] { return stock.lock(rival, "7up", forever); });
  await_waiters();
  stock.app.run("COMMIT");
  CHECK(waiting.get() == RowLock::locked);
  CHECK(stock.take(rival));
  rival.run("COMMIT");
  CHECK(stock.read("7up").value().get<int>("order") == 99);
}

}  // namespace idem::test
