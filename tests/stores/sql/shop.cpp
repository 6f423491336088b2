#include "shop.hpp"

#include <cstdlib>
#include <thread>
#include <vector>

#include <sys/wait.h>

#include "servers/pgbouncer.hpp"
#include "support/store_under_test.hpp"

namespace idem::test {
namespace {

std::string_view backend_name() {
  const char* const name = std::getenv("IDEM_SQL_BACKEND");
  return name != nullptr ? name : "sqlite";
}

std::string run_on(sqlite3* db, const std::string& sql) {
  std::string cell;
  const auto keep = [](void* out, int /*count*/, char** cells, char** /*names*/) {
    *static_cast<std::string*>(out) = detail::text_of(cells[0]);
    return 0;
  };
  if (sqlite3_exec(db, sql.c_str(), keep, &cell, nullptr) != SQLITE_OK) throw Failure{sqlite3_errmsg(db)};
  return cell;
}

std::string run_on(PGconn* connection, const std::string& sql) {
  const detail::postgres::Result result{PQexec(connection, sql.c_str())};
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) throw Failure{PQerrorMessage(connection)};
  return std::string{result.rows() > 0 ? result.bytes(0, 0) : ""};
}

std::string run_on(MYSQL* connection, const std::string& sql) {
  if (mysql_query(connection, sql.c_str()) != 0) throw Failure{mysql_error(connection)};
  detail::mysql::Result result{mysql_store_result(connection)};
  if (mysql_errno(connection) != 0) throw Failure{mysql_error(connection)};
  return std::string{result.next() ? result.bytes(0) : ""};
}

std::variant<SqliteStore, PostgresStore, MysqlStore> open_store(SqlOptions options, const std::string& table,
                                                                const std::string& where) {
  options.table = table;
  if (backend() == Backend::sqlite) return SqliteStore{where, options};
  if (backend() == Backend::postgres) return PostgresStore{where, options};
  return MysqlStore{where, options};
}

}  // namespace

Backend backend() {
  if (backend_name() == "sqlite") return Backend::sqlite;
  if (backend_name() == "postgres" || backend_name() == "pgbouncer") return Backend::postgres;
  if (backend_name() == "mysql") return Backend::mysql;
  throw std::invalid_argument{"IDEM_SQL_BACKEND is sqlite, postgres, pgbouncer or mysql"};
}

PostgresServer& postgres() {
  // A vacuum would disturb the counts of transactions and WAL.
  static PostgresServer instance{{"--deadlock_timeout=50ms", "--autovacuum=off"}};
  return instance;
}

MysqlServer& mysql() {
  static MysqlServer instance{{"--max-allowed-packet=16M"}};
  return instance;
}

Server& server() { return backend() == Backend::postgres ? static_cast<Server&>(postgres()) : mysql(); }

std::string address() {
  if (backend() == Backend::sqlite) {
    static const TempFolder folder;
    return folder / "shop.db";
  }
  if (backend_name() == "pgbouncer") {
    static const PgBouncer bouncer{postgres()};
    return bouncer.url();
  }
  return backend() == Backend::postgres ? postgres().url() : mysql().url();
}

std::string address(std::uint16_t via) {
  return backend() == Backend::postgres ? PostgresServer::url(via)
                                        : MysqlServer::url(via) + "?ssl-mode=DISABLED";
}

std::string admin(const std::string& sql) {
  return std::string{
      detail::trimmed(backend() == Backend::postgres ? postgres().admin(sql) : mysql().admin(sql))};
}

void await_waiters(int count) {
  // SQLite does not show who waits. The tests hold whether or not the waiter has arrived.
  if (backend() == Backend::sqlite) return std::this_thread::sleep_for(50ms);
  const char* const query =
      backend() == Backend::postgres
          ? "SELECT count(*) FROM pg_locks WHERE NOT granted"
          : "SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_row_lock_current_waits'";
  if (!eventually([&] { return std::stoi(admin(query)) >= count; })) throw Failure{"nobody waits for a lock"};
}

Session::Session(std::uint16_t via) {
  if (backend() == Backend::sqlite) {
    sqlite3* db = nullptr;
    sqlite3_open(address().c_str(), &db);
    sqlite3_busy_timeout(db, 60'000);
    owner_ = detail::sqlite::Handle{db};
    native_ = db;
  } else if (backend() == Backend::postgres) {
    PGconn* const connection = PQconnectdb((via != 0 ? address(via) : address()).c_str());
    owner_ = detail::postgres::Handle{connection};
    native_ = connection;
  } else {
    MYSQL* const connection = mysql_init(nullptr);
    owner_ = detail::mysql::Handle{connection};
    // With this flag, as many frameworks set it, an upsert that changes nothing counts like an insert.
    if (mysql_real_connect(connection, "127.0.0.1", "app", Server::password, "shop",
                           via != 0 ? via : mysql().port(), nullptr, CLIENT_FOUND_ROWS) == nullptr) {
      throw Failure{mysql_error(connection)};
    }
    native_ = connection;
  }
}

std::string Session::run(const std::string& sql) {
  return std::visit([&](auto* connection) { return run_on(connection, sql); }, native_);
}

bool Session::try_run(const std::string& sql) {
  try {
    run(sql);
    return true;
  } catch (const Failure&) {
    return false;
  }
}

void Session::begin(const std::string& isolation) {
  if (backend() == Backend::mysql) run("SET TRANSACTION ISOLATION LEVEL " + isolation);
  run(backend() == Backend::postgres ? "BEGIN ISOLATION LEVEL " + isolation : "BEGIN");
}

std::vector<Key> numbered_keys(int first, int count) {
  std::vector<Key> keys;
  keys.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) keys.emplace_back(first + i);
  return keys;
}

std::string new_table_name() {
  static int tables = 0;
  return fmt::format("table_{}", ++tables);
}

SqlStore::SqlStore(SqlOptions options, const std::string& where)
    : table_{options.table == default_table ? new_table_name() : options.table},
      store_{open_store(std::move(options), table_, where)} {}

AnyStore SqlStore::any() const {
  return std::visit([](const auto& store) { return AnyStore{store}; }, store_);
}

std::shared_ptr<detail::ErasedStore> SqlStore::join(const Session& session) const {
  return visit(session, [](const auto& store, auto* native) { return detail::adapt(store.join(native)); });
}

Outcome<int> SqlStore::run(const Key& key, const std::function<int()>& handler) const {
  return RequestIdRegistry{any(), "pay"}.run(key, handler);
}

Outcome<int> SqlStore::transact(const Key& key, const SqlHandler& handler, const CallOptions& call) const {
  const auto on_native = [&](auto& tx) {
    Session session{tx.native()};
    return handler(session);
  };
  return std::visit(
      [&](const auto& store) { return RequestIdRegistry{store, "pay"}.transact(key, on_native, call); },
      store_);
}

Outcome<int> SqlStore::run_joined(Session& session, const Key& key, const SqlHandler& handler) const {
  return visit(session, [&](const auto& store, auto* native) {
    return RequestIdRegistry{store, "pay"}.on(store.join(native)).run(key, [&] { return handler(session); });
  });
}

std::optional<RecordState> SqlStore::state(const Key& key) const {
  const auto info = RequestIdRegistry{any(), "pay"}.inspect(key);
  return info ? std::optional{info->state} : std::nullopt;
}

Shop::Shop(SqlOptions options, const std::string& where) : SqlStore{std::move(options), where} {
  app.run(fmt::format("CREATE TABLE {} (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL)", accounts));
  app.run(fmt::format("INSERT INTO {} VALUES (1, 100), (2, 100)", accounts));
  std::ignore = any().get("creates-the-table");
}

int Shop::debit(Session& session, int account) const {
  session.run(fmt::format("UPDATE {} SET balance = balance - 10 WHERE id = {}", accounts, account));
  return static_cast<int>(
      session.number(fmt::format("SELECT balance FROM {} WHERE id = {}", accounts, account)));
}

int Shop::balance(int account) {
  return static_cast<int>(app.number(fmt::format("SELECT balance FROM {} WHERE id = {}", accounts, account)));
}

void Shop::add_expired_rows(int count) {
  std::string rows;
  for (int i = 0; i < count; ++i)
    rows += fmt::format("{}('old:{}', '', 5, 5, {})", i > 0 ? "," : "", i, 10 + i);
  app.run(fmt::format("INSERT INTO {} (record_key, value, version, written_at, expires_at) VALUES {}",
                      table(), rows));
}

int in_child(const std::function<bool()>& work) {
  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    try {
      _exit(work() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

std::string store_error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const StoreError& error) {
    return (error.may_have_applied() ? "maybe: " : "no: ") + std::string{error.what()};
  }
  return "nothing was thrown";
}

OpenTransaction::OpenTransaction(const Shop& shop, const Key& key)
    : outcome_{in_background([this, &shop, key] {
        return shop.transact(key, [&](Session& session) {
          const int balance = shop.debit(session);
          inside_.set_value();
          go_.get_future().wait();
          return balance;
        });
      })} {
  if (inside_.get_future().wait_for(patience) != std::future_status::ready) std::ignore = outcome_.get();
}

OpenTransaction::~OpenTransaction() {
  if (outcome_.valid()) go_.set_value();
}

Status OpenTransaction::commit() {
  go_.set_value();
  return outcome_.get().status();
}

AnyStore store_under_test() {
  static const SqlStore store;
  return store.any();
}

}  // namespace idem::test
