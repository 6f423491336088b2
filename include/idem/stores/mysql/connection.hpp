#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <mysql.h>

#include <idem/stores/mysql/open.hpp>
#include <idem/stores/mysql/scope.hpp>
#include <idem/stores/mysql/shortcuts.hpp>
#include <idem/stores/sql/batch.hpp>

namespace idem::detail::mysql {

/// The store's operations on one connection.
class Connection {
 public:
  using Native = MYSQL*;
  using Settings = mysql::Settings;

  /// Opens a connection of the store's own.
  Connection(const Settings& settings, const sql::Patience& patience)
      : settings_(settings),
        patience_(patience),
        owned_(connect(settings.url, patience.deadline)),
        native_(owned_.get()),
        scope_(native_, sql::Owner::store, patience.deadline) {
    try {
      Wire wire{native_, sql::Owner::store, patience.deadline};
      set_up(wire, settings);
      shortcuts_.prepare(wire);
      refuse_stray_writes(wire);
    } catch (const StoreError& error) {
      throw StoreError(error.what(), Applied::no);
    }
  }

  /// Borrows the application's.
  Connection(const Settings& settings, MYSQL* borrowed, const sql::Patience& patience)
      : settings_(settings),
        patience_(patience),
        native_(borrowed),
        scope_(native_, sql::Owner::application, patience.deadline) {}

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  static bool in_transaction(MYSQL* connection) {
    my_bool reconnects = 0;
    mysql_get_optionv(connection, MYSQL_OPT_RECONNECT, &reconnects);
    if (reconnects != 0) {
      throw InvalidArgument(
          "idem: join needs MYSQL_OPT_RECONNECT off: reconnecting drops a transaction without a word");
    }
    return mysql::in_transaction(connection);
  }

  [[nodiscard]] MYSQL* native() const noexcept { return native_; }
  [[nodiscard]] SocketHandle socket() const noexcept { return mysql_get_socket(native_); }
  [[nodiscard]] sql::Instant deadline() const noexcept { return patience_.deadline; }

  void limit(const sql::Patience& patience) noexcept {
    patience_ = patience;
    scope_.wire().limit(patience.deadline);
  }

  /// Readies an idle connection; false if it has died.
  [[nodiscard]] bool wake() const noexcept { return sql::is_quiet(socket()); }

  [[nodiscard]] bool reusable() const noexcept {
    return scope_.wire().sound() &&
           (status_of(native_) & (SERVER_STATUS_IN_TRANS | SERVER_STATUS_AUTOCOMMIT)) == 0;
  }

  std::optional<Entry> get(std::string_view key) { return call({key, {}, {}, forever}, Aim::read).current; }

  sql::Page page(std::string_view first, std::string_view end) {
    sql::Page page{
        rows_of(fmt::format(
            "SELECT record_key, IF(LENGTH(value) <= {}, value, ''), version, written_at, expires_at "
            "FROM {} WHERE record_key >= {} AND record_key < {} ORDER BY record_key LIMIT {}",
            sql::largest_paged_value, table(), literal(first), literal(end), sql::page_rows)),
        now()};
    if (owned_) scope_.close();
    return page;
  }

  PutResult put(const Write& write) { return call(write, Aim::write); }

  void start_purge() {
    const sql::Micros cutoff = now() - sql::purge_lag.count();
    // It must not keep its locks until its reply is read.
    scope_.run("SET autocommit = 1");
    scope_.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE");
    // Rows are locked as they are chosen, or one that was taken again in between would be deleted. Given a
    // list of keys instead of a join, the DELETE may scan the table and wait for every open claim.
    scope_.wire().send(fmt::format(
        "DELETE {0} FROM (SELECT record_key FROM {0} FORCE INDEX (expiry) WHERE expires_at < {1} LIMIT {2} "
        "FOR UPDATE SKIP LOCKED) AS expired STRAIGHT_JOIN {0} FORCE INDEX (PRIMARY) ON {0}.record_key = "
        "expired.record_key",
        table(), cutoff, sql::PurgeSchedule::batch_rows));
  }

  std::size_t finish_purge() {
    const std::size_t deleted = scope_.wire().receive();
    refuse_stray_writes(scope_.wire());
    return deleted;
  }

  PutResult claim(const Write& write) {
    if (!owned_) scope_.open();
    PutResult result = call(write, Aim::claim);
    claim_ = result.version;
    if (owned_) {
      if (result) scope_.adopt();
    } else if (result) {
      scope_.savepoint("SAVEPOINT", "handler");
    } else {
      // Not a rollback, which would undo the routine's scratch write.
      scope_.close();
    }
    return result;
  }

  void finish(const Write& write, sql::Handler handler) {
    // The status is that of the last statement that succeeded, which then committed by itself.
    if (!owned_ && !mysql::in_transaction(native_)) sql::throw_ended_by_handler();
    // Before a new BEGIN, others may have done so. After a failure that ended the transaction, none has.
    const bool may_stray =
        !owned_ && (status_of(native_) & SERVER_STATUS_AUTOCOMMIT) != 0 && mysql_errno(native_) == 0;
    check_last_statement(handler);
    const bool failed = handler == sql::Handler::failed;
    try {
      if (!owned_) scope_.savepoint(failed ? "ROLLBACK TO SAVEPOINT" : "RELEASE SAVEPOINT", "handler");
      if (failed || !scope_.guard([&] { return shortcuts_.finish(scope_.wire(), write, claim_); })) {
        run_checking_size(fmt::format("{}({}, {}, {}, {}, {})", settings_.call_finish, literal(write.key),
                                      literal(write.value), sql::to_column(write.ttl), !owned_, failed));
      }
    } catch (const ServerError& error) {
      if (error.code() != ER_SP_DOES_NOT_EXIST) throw;
      if (may_stray) sql::throw_ended_by_handler();
      sql::throw_ended(get(write.key), claim_);
    }
    if (owned_) return scope_.disown();
    scope_.close();
  }

  void abandon() noexcept { scope_.undo(); }

  // What sql::BulkWrite needs.

  void begin_batch() {
    scope_.open();
    scope_.limit_lock_wait(patience_);
    batch_wrote_ = false;
  }
  void commit_batch() {
    // The duplicates that it reports may not be on disk yet; see the put routine.
    if (!batch_wrote_) {
      scope_.run(settings_.schema.add_scratch_row());
      scope_.run(settings_.schema.drop_scratch_row());
    }
    scope_.close();
  }

  sql::Micros now() {
    return scope_.guard([&] { return read_clock(scope_.wire(), settings_.schema); });
  }

  std::vector<sql::Row> rows(std::span<const std::string_view> keys, sql::Lock lock) {
    // MariaDB would turn a long list into a join, which can read and lock the whole table.
    std::string text = fmt::format(
        "/*M! SET STATEMENT in_predicate_conversion_threshold = 0 FOR */ "
        "SELECT record_key, value, version, written_at, expires_at FROM {} FORCE INDEX (PRIMARY) WHERE "
        "record_key IN (",
        table());
    for (const std::string_view key : keys) {
      append_literal(text, key);
      text += ',';
    }
    text.back() = ')';
    return rows_of(text + " ORDER BY record_key" + (lock == sql::Lock::rows ? " FOR UPDATE" : ""));
  }

  bool insert(std::span<const sql::NewRow> rows, sql::Existing existing) {
    try {
      const auto as_arrays = [&] { return shortcuts_.insert(scope_.wire(), rows); };
      if (existing != sql::Existing::fail || !scope_.guard(as_arrays))
        run_checking_size(insertion(rows, existing));
      batch_wrote_ = true;
      return true;
    } catch (const ServerError& error) {
      if (error.code() != ER_DUP_ENTRY) throw;
      return false;
    }
  }

 private:
  [[nodiscard]] std::string table() const { return settings_.schema.table().full(); }

  [[nodiscard]] std::string insertion(std::span<const sql::NewRow> rows, sql::Existing existing) const {
    std::string text = settings_.schema.insert();
    for (const sql::NewRow& row : rows) {
      append_literal(text += '(', row.key);
      append_literal(text += ',', row.value);
      fmt::format_to(std::back_inserter(text), ",{},{},{}),", row.version, row.written_at, row.expires_at);
    }
    text.pop_back();
    if (existing == sql::Existing::replace) {
      text +=
          " ON DUPLICATE KEY UPDATE value = VALUES(value), version = VALUES(version), "
          "written_at = VALUES(written_at), expires_at = VALUES(expires_at)";
    }
    return text;
  }

  /// The server would drop the connection, and leave the write's fate unknown.
  Result run_checking_size(const std::string& statement) {
    if (const std::size_t limit = settings_.max_allowed_packet; statement.size() + 1 >= limit) {
      throw StoreFull(fmt::format("idem: MySQL: this write needs a max_allowed_packet over {} bytes, not {}",
                                  statement.size() + 1, limit));
    }
    return scope_.run(statement);
  }

  PutResult call(const Write& write, Aim aim) {
    if (owned_) scope_.adopt();
    std::optional<PutResult> result =
        scope_.guard([&] { return shortcuts_.put(scope_.wire(), write, aim, patience_); });
    if (!result) result = call_routine(write, aim);
    if (owned_) scope_.disown();
    return std::move(*result);
  }

  PutResult call_routine(const Write& write, Aim aim) {
    const std::int64_t expected = aim == Aim::read ? sql::only_read : sql::to_column(write.expected);
    const Result answer =
        run_checking_size(
            fmt::format("{}({}, {}, {}, {}, {}, {}, {})", settings_.call_put, literal(write.key), expected,
                        literal(write.value), sql::to_column(write.ttl),
                        patience_.lock_wait_in<std::chrono::seconds>(), !owned_, aim == Aim::claim))
            .only_row();
    Reply reply = Reply::from([&](std::size_t column) { return answer.bytes(column); });
    shortcuts_.note(write.key, reply, aim);
    return std::move(reply).result();
  }

  std::vector<sql::Row> rows_of(const std::string& statement) {
    std::vector<sql::Row> rows;
    for (Result result = run_checking_size(statement); result.next();) {
      rows.push_back({{std::string{result.bytes(0)}, std::string{result.bytes(1)}, result.integer(2),
                       result.integer(3), result.integer(4)}});
    }
    return rows;
  }

  /// A broken constraint can be an answer that the handler has dealt with; other failures cannot.
  void check_last_statement(sql::Handler handler) const {
    const unsigned code = mysql_errno(native_);
    if (means_connection_lost(code) || asks_for_retry(code)) {
      throw TransactionAborted(fmt::format("idem: MySQL aborted the transaction: {}", mysql_error(native_)));
    }
    if (code != 0 && handler == sql::Handler::succeeded &&
        !std::string_view{mysql_sqlstate(native_)}.starts_with("23")) {
      sql::throw_swallowed_failure(mysql_error(native_));
    }
  }

  const Settings& settings_;
  sql::Patience patience_;
  /// Before the handle, so that its statements end after it and are not closed on the server one by one.
  Shortcuts shortcuts_{settings_};
  Handle owned_;
  MYSQL* native_;
  Scope scope_;
  Version claim_;
  bool batch_wrote_ = false;
};

}  // namespace idem::detail::mysql
