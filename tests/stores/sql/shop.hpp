#pragma once

// The SQL stores behind one type, so that their tests are compiled once.

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include <idem/idem.hpp>
#include <idem/stores/mysql.hpp>
#include <idem/stores/postgres.hpp>
#include <idem/stores/sqlite.hpp>

#include "servers/mysql.hpp"
#include "servers/postgres.hpp"
#include "support/calls.hpp"
#include "support/catch.hpp"

namespace idem::test {

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;

enum class Backend { sqlite, postgres, mysql };

/// What IDEM_SQL_BACKEND names: sqlite, postgres, pgbouncer or mysql.
Backend backend();

/// The servers start on first use.
PostgresServer& postgres();
MysqlServer& mysql();
Server& server();

/// The database's file or URL.
std::string address();
/// The server's URL through a proxy, without TLS.
std::string address(std::uint16_t via);

/// Runs SQL as the server's administrator.
std::string admin(const std::string& sql);

/// Returns once `count` statements wait for a lock.
void await_waiters(int count = 1);

/// What the tests' handlers throw when a statement fails, or on purpose.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A connection as an application has it.
class Session {
 public:
  using Native = std::variant<sqlite3*, PGconn*, MYSQL*>;

  Session() : Session{std::uint16_t{0}} {}
  /// Through the proxy on that port.
  explicit Session(std::uint16_t via);
  explicit Session(Native borrowed) : native_{borrowed} {}

  [[nodiscard]] const Native& native() const { return native_; }

  /// The first cell of the result, if any. Throws Failure.
  std::string run(const std::string& sql);
  std::int64_t number(const std::string& sql) { return std::stoll(run(sql)); }
  /// Whether the statement succeeded.
  bool try_run(const std::string& sql);
  /// SQLite has one isolation level.
  void begin(const std::string& isolation = "READ COMMITTED");

 private:
  Native native_;
  std::shared_ptr<void> owner_;
};

using SqlHandler = std::function<int(Session&)>;

/// A store on a table of its own.
class SqlStore {
 public:
  /// `options.table` gets a new name unless it has one.
  explicit SqlStore(SqlOptions options = {}, const std::string& where = address());

  [[nodiscard]] const std::string& table() const { return table_; }
  [[nodiscard]] AnyStore any() const;
  [[nodiscard]] std::shared_ptr<detail::ErasedStore> join(const Session& session) const;

  // A RequestIdRegistry's calls. Every request has the same fingerprint.
  Outcome<int> run(const Key& key, const std::function<int()>& handler) const;
  Outcome<int> transact(const Key& key, const SqlHandler& handler, const CallOptions& call = {}) const;
  Outcome<int> run_joined(Session& session, const Key& key, const SqlHandler& handler) const;
  [[nodiscard]] std::optional<RecordState> state(const Key& key) const;

  /// Calls `work` with the store as its own type, and with `session`'s native handle.
  template <class Work>
  auto visit(const Session& session, const Work& work) const {
    if (const auto* store = std::get_if<SqliteStore>(&store_))
      return work(*store, std::get<0>(session.native()));
    if (const auto* store = std::get_if<PostgresStore>(&store_))
      return work(*store, std::get<1>(session.native()));
    return work(std::get<MysqlStore>(store_), std::get<2>(session.native()));
  }

 private:
  std::string table_;
  std::variant<SqliteStore, PostgresStore, MysqlStore> store_;
};

std::vector<Key> numbered_keys(int first, int count);

/// A name that no table has yet.
std::string new_table_name();

/// A store, and beside it accounts 1 and 2 with a balance of 100 each.
class Shop : public SqlStore {
 public:
  explicit Shop(SqlOptions options = {}, const std::string& where = address());

  /// Takes 10, and gives the new balance.
  int debit(Session& session, int account = 1) const;
  [[nodiscard]] SqlHandler debiting() const {
    return [this](Session& session) { return debit(session); };
  }
  /// As committed.
  int balance(int account = 1);
  /// Their keys are "old:0" and so on.
  void add_expired_rows(int count);

  std::string accounts = new_table_name();
  Session app;
};

/// Options for a test whose calls should outwait any lock, and for one that waits a lock out.
inline SqlOptions patient() { return {.timeout = 2 * patience, .lock_wait = patience}; }
inline SqlOptions impatient() { return {.timeout = patience, .lock_wait = 100ms}; }

template <class Work>
auto in_background(Work work) {
  return std::async(std::launch::async, std::move(work));
}

/// The exit code of a forked child that runs `work`: 0 if it gave true.
int in_child(const std::function<bool()>& work);

/// The message of the StoreError that `work` throws, behind "no: " or "maybe: " for whether it applied.
std::string store_error_of(const std::function<void()>& work);

/// A transact call that stays in its handler, after a debit, until it is let go.
class OpenTransaction {
 public:
  OpenTransaction(const Shop& shop, const Key& key);
  OpenTransaction(const OpenTransaction&) = delete;
  OpenTransaction& operator=(const OpenTransaction&) = delete;
  ~OpenTransaction();

  Status commit();

 private:
  std::promise<void> inside_;
  std::promise<void> go_;
  std::future<Outcome<int>> outcome_;
};

}  // namespace idem::test
