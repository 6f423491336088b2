#include <concepts>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <sqlite3.h>

#include "scenarios.hpp"
#include "servers/mysql.hpp"
#include "servers/postgres.hpp"

namespace idem::test::faults {

/// A SQLite file, with the calls of a server fixture.
class SqliteFile {
 public:
  [[nodiscard]] std::string url() const { return folder_ / "shop.db"; }

  [[nodiscard]] std::string admin(const std::string& sql) const {
    sqlite3* opened = nullptr;
    sqlite3_open(url().c_str(), &opened);
    const std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection{opened, sqlite3_close};
    const auto collect = [](void* text, int /*columns*/, char** values, char** /*names*/) {
      static_cast<std::string*>(text)->append(*values).push_back('\n');
      return 0;
    };
    std::string text;
    if (sqlite3_exec(opened, sql.c_str(), collect, &text, nullptr) != SQLITE_OK)
      throw std::runtime_error(sqlite3_errmsg(opened));
    return text;
  }

 private:
  TempFolder folder_;
};

namespace {

template <class Database>
concept Served = std::derived_from<Database, Server>;

template <class Database>
Site site_of(const Database& database, const std::string& url) {
  const std::string as_owner = std::same_as<Database, PostgresServer> ? "SET ROLE app; " : "";
  return {url, [&database, as_owner](const std::string& sql) { return database.admin(as_owner + sql); }};
}

/// Workers are killed throughout, and every fourth time the server is too.
template <class Database>
Totals kill_and_crash(Database& database, Mode mode) {
  Trial trial{site_of(database, database.url()), {.mode = mode, .requests = 2000}};
  trial.strike(12, [&](std::size_t turn) {
    if constexpr (Served<Database>) {
      if (turn % 4 == 1) database.restart();
    }
    kill_worker(trial, turn);
  });
  return trial.finish();
}

template <Served Database>
Totals freeze_server(Database& database, Mode mode) {
  Trial trial{site_of(database, database.url()), {.mode = mode}};
  trial.strike(1, [&](std::size_t /*turn*/) {
    database.freeze();
    outlast_deadlines(trial);
    database.thaw();
  });
  return trial.finish();
}

template <class Database>
void add_scenarios(std::vector<Scenario>& scenarios, const std::string& store, Mode mode) {
  const auto add = [&](const std::string& fault, const std::function<Totals(Database&, Mode)>& run) {
    scenarios.push_back({fmt::format("{} {}: {}", store, mode == Mode::run ? "run" : "transact", fault), [=] {
                           Database database;
                           return run(database, mode);
                         }});
  };
  add(Served<Database> ? "workers killed, server crashed" : "workers killed", kill_and_crash<Database>);
  add("workers paused past the lease",
      [](Database& database, Mode how) { return pause_workers(site_of(database, database.url()), how); });
  // SQLite has no connection to cut, and its clock is the callers' own.
  if constexpr (Served<Database>) {
    add("connections cut after a write", [](Database& database, Mode how) {
      Proxy proxy{database.port()};
      return cut_connections(site_of(database, Database::url(proxy.port())), how, proxy);
    });
    // A handler's own statements have no deadline, and a transaction has no lease for a clock to end.
    if (mode == Mode::transact) return;
    add("server frozen", freeze_server<Database>);
    add("client clocks skewed",
        [](Database& database, Mode how) { return skew_clocks(site_of(database, database.url()), how); });
  }
}

}  // namespace

std::vector<Scenario> sql_scenarios() {
  std::vector<Scenario> scenarios;
  for (const Mode mode : {Mode::transact, Mode::run}) {
    add_scenarios<SqliteFile>(scenarios, "sqlite", mode);
    add_scenarios<PostgresServer>(scenarios, "postgres", mode);
    add_scenarios<MysqlServer>(scenarios, "mysql", mode);
  }
  return scenarios;
}

}  // namespace idem::test::faults
