#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <sqlite3.h>

#include <idem/stores/sql/errors.hpp>
#include <idem/stores/sql/row.hpp>
#include <idem/stores/sqlite/open.hpp>

namespace idem::detail::sqlite {

/// The store's operations on one connection. Writes happen inside a transaction that someone else ends:
/// the Writer, or the application.
class Connection {
 public:
  using Native = sqlite3*;
  using Settings = sqlite::Settings;

  /// Opens a connection of the store's own.
  Connection(const Settings& settings, const sql::Patience& patience)
      : settings_(settings),
        give_up_(patience.deadline),
        owned_(open(settings, &give_up_, checkpoints_)),
        db_(owned_.get()) {
    create_table(db_, settings.table);
    // A handler's COMMIT would commit half of its work, and so would each statement after a rollback.
    sqlite3_commit_hook(
        db_, [](void* self) noexcept { return static_cast<Connection*>(self)->claim_ != absent ? 1 : 0; },
        this);
  }

  /// Borrows the application's.
  Connection(const Settings& settings, sqlite3* borrowed, const sql::Patience& patience)
      : settings_(settings), give_up_(sql::steady_now() + patience.lock_wait), db_(borrowed) {}

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  static bool in_transaction(sqlite3* db) noexcept { return sqlite3_get_autocommit(db) == 0; }

  [[nodiscard]] sqlite3* native() const noexcept { return db_; }
  void limit(const sql::Patience& patience) noexcept { give_up_ = patience.deadline; }
  static bool busy() noexcept { return false; }
  static bool wake() noexcept { return true; }
  static bool reusable() noexcept { return true; }

  /// Runs a statement that gives no rows. `text` must last as long as the connection.
  template <class... Arguments>
  void run(std::string_view text, const Arguments&... arguments) {
    try {
      query(text, arguments...).next();
    } catch (const StoreError& error) {
      // A full disk or an I/O error can take the application's whole transaction with it.
      if (!owned_ && !in_transaction(db_)) throw TransactionAborted(error.what());
      throw;
    }
  }

  std::optional<Entry> get(std::string_view key) {
    sql::Row row = find(key);
    return row.take_entry(now());
  }

  sql::Page page(std::string_view first, std::string_view end) {
    sql::Page page;
    Cursor cursor = query(settings_.page, first, end, std::int64_t{sql::largest_paged_value},
                          std::int64_t{sql::page_rows});
    while (cursor.next()) page.rows.push_back(row_at(cursor));
    page.now = now();
    return page;
  }

  PutResult put(const Write& write) {
    lock();
    const sql::Micros time = now();
    if (write.expected == absent) {
      const sql::NewRow first = sql::successor(0, write, time);
      if (store(settings_.create, first)) return PutResult::applied(sql::to_version(first.version));
    }
    sql::Row row = find(write.key);
    if (!row.matches(write.expected, time)) return PutResult::conflict(row.take_entry(time));
    return PutResult::applied(replace(row.version, write, time));
  }

  std::vector<PutResult> put_all(std::span<const Write> writes) {
    std::vector<PutResult> results;
    results.reserve(writes.size());
    try {
      open_savepoint();
      for (const Write& write : writes) results.push_back(put(write));
      release_savepoint();
    } catch (...) {
      abandon();
      throw;
    }
    return results;
  }

  std::size_t purge() {
    lock();
    run(settings_.purge, now() - sql::purge_lag.count(), std::int64_t{sql::PurgeSchedule::batch_rows});
    return static_cast<std::size_t>(sqlite3_changes(db_));
  }

  PutResult claim(const Write& write) {
    open_savepoint();
    PutResult result = put(write);
    if (result) {
      run("SAVEPOINT idem_handler");
      claim_ = result.version;
      if (!owned_) claimed_at_ = data_version();
    } else {
      release_savepoint();
    }
    return result;
  }

  void finish(const Write& write, sql::Handler handler) {
    if (!owned_ && data_version() != claimed_at_) sql::throw_ended_by_handler();
    if (handler == sql::Handler::succeeded && in_transaction(db_)) check_last_statement();
    reset_handler_statements();
    try {
      run(handler == sql::Handler::failed ? "ROLLBACK TO idem_handler" : "RELEASE idem_handler");
    } catch (const StoreError&) {
      if (sqlite3_errcode(db_) != SQLITE_ERROR) throw;
      if (!owned_ && has_attached_files()) sql::throw_ended_by_handler();
      if (!owned_) sql::throw_ended(get(write.key), claim_);
      throw StoreError(
          "idem: the handler or one of its statements ended the transaction; all of it is undone",
          Applied::no);
    }
    if (owned_) check_deferred_constraints();
    replace(sql::to_column(claim_), write, now());
    release_savepoint();
  }

  /// Undoes an unfinished call. If that fails, nothing around it may commit either.
  void abandon() noexcept {
    if (!in_savepoint_) return;
    reset_handler_statements();
    const bool undone = sql::attempt([&] {
      run("ROLLBACK TO idem_call");
      release_savepoint();
    });
    if (!undone && in_transaction(db_)) sql::attempt([&] { run("ROLLBACK"); });
    in_savepoint_ = false;
    claim_ = absent;
  }

 private:
  /// Every process on a WAL database shares one host, so this is the store's clock.
  static sql::Micros now() noexcept {
    return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch()).count();
  }

  static sql::Row row_at(const Cursor& cursor) {
    return {{cursor.bytes(0), cursor.bytes(1), cursor.integer(2), cursor.integer(3), cursor.integer(4)}};
  }

  template <class... Arguments>
  Cursor query(std::string_view text, const Arguments&... arguments) {
    auto found = prepared_.find(text.data());
    if (found == prepared_.end()) found = prepared_.try_emplace(text.data(), db_, std::string{text}).first;
    return found->second.with(arguments...);
  }

  sql::Row find(std::string_view key) {
    Cursor cursor = query(settings_.select, key);
    return cursor.next() ? row_at(cursor) : sql::Row{};
  }

  /// False if `statement` did not take the row.
  template <std::same_as<sql::Micros>... More>
  bool store(std::string_view statement, const sql::NewRow& row, More... more) {
    // The application may be about to ask for the id of the row that it inserted itself.
    const auto last_rowid = sqlite3_last_insert_rowid(db_);
    run(statement, row.key, Bytes{row.value}, row.version, row.written_at, row.expires_at, more...);
    sqlite3_set_last_insert_rowid(db_, last_rowid);
    return sqlite3_changes(db_) != 0;
  }

  Version replace(std::int64_t previous, const Write& write, sql::Micros time) {
    const sql::NewRow row = sql::successor(previous, write, time);
    if (!store(settings_.update_keeping_expiry, row, sql::expiry_slack(write.ttl)))
      store(settings_.upsert, row);
    return sql::to_version(row.version);
  }

  /// After a plain BEGIN, the lock must come before the first read and before the clock is read.
  void lock() { take_write_lock(db_, settings_.take_write_lock, give_up_); }

  void open_savepoint() {
    run("SAVEPOINT idem_call");
    in_savepoint_ = true;
  }

  void release_savepoint() {
    run("RELEASE idem_call");
    in_savepoint_ = false;
    claim_ = absent;
  }

  /// Changes with each commit to the main file, so never while the claim's transaction lasts.
  [[nodiscard]] unsigned data_version() const noexcept {
    unsigned version = 0;
    sqlite3_file_control(db_, "main", SQLITE_FCNTL_DATA_VERSION, &version);
    return version;
  }

  /// `data_version` does not show commits to those.
  bool has_attached_files() {
    return query("SELECT 1 FROM pragma_database_list WHERE name NOT IN ('main', 'temp')").next();
  }

  /// A broken constraint can be an answer that the handler has dealt with; other failures cannot.
  void check_last_statement() const {
    const int code = sqlite3_errcode(db_) & 0xff;
    if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE && code != SQLITE_CONSTRAINT) {
      sql::throw_swallowed_failure(sqlite3_errmsg(db_));
    }
  }

  /// One that is left running would block the commit, or pin this connection to an old snapshot.
  void reset_handler_statements() noexcept {
    if (!owned_) return;
    for (auto* each = sqlite3_next_stmt(db_, nullptr); each != nullptr; each = sqlite3_next_stmt(db_, each)) {
      if (sqlite3_stmt_busy(each) != 0) sqlite3_reset(each);
    }
  }

  /// At COMMIT, a violation would fail the other threads' work too.
  void check_deferred_constraints() const {
    int unresolved = 0;
    int highest = 0;
    sqlite3_db_status(db_, SQLITE_DBSTATUS_DEFERRED_FKS, &unresolved, &highest, 0);
    if (unresolved != 0) throw StoreError("idem: SQLite: FOREIGN KEY constraint failed", Applied::no);
  }

  const Settings& settings_;
  sql::Instant give_up_;
  Checkpoints checkpoints_;
  Handle owned_;
  sqlite3* db_;
  /// By the address of their text.
  std::map<const char*, Statement> prepared_;
  bool in_savepoint_ = false;
  /// Set while a handler has the connection.
  Version claim_;
  /// A borrowed connection's `data_version` at the claim.
  unsigned claimed_at_ = 0;
};

}  // namespace idem::detail::sqlite
