#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <libpq-fe.h>

#include <idem/stores/postgres/array.hpp>
#include <idem/stores/postgres/open.hpp>
#include <idem/stores/postgres/scope.hpp>
#include <idem/stores/postgres/watch.hpp>
#include <idem/stores/sql/batch.hpp>

namespace idem::detail::postgres {

/// The store's operations on one connection.
class Connection {
 public:
  using Native = PGconn*;
  using Settings = postgres::Settings;

  /// Opens a connection of the store's own.
  Connection(const Settings& settings, const sql::Patience& patience)
      : settings_(settings),
        patience_(patience),
        owned_(connect(settings.url, patience.deadline)),
        native_(owned_.get()),
        scope_(native_, sql::Owner::store, patience.deadline) {
    PQsetNoticeReceiver(native_, note_notice, this);
    watch_failures(native_);
    try {
      Wire wire{native_, sql::Owner::store, patience.deadline};
      if (!settings.on_connect.empty()) wire.run({{settings.on_connect.c_str()}});
      create_table(wire, settings.schema);
      has_insert_function_ = provide_insert_function(wire, settings);
      if (is_direct(wire, native_)) {
        scope_.wire().prepare(std::array{"BEGIN", settings.put.c_str(), settings.limit_lock_wait.c_str(),
                                         settings.claim_new.c_str(), "SAVEPOINT idem_handler",
                                         "RELEASE idem_handler", settings.finish.c_str(), "COMMIT",
                                         settings.limit_read.c_str(), settings.read.c_str()});
      }
    } catch (const sql::ConnectionLost& error) {
      throw StoreError(error.what(), Applied::no);
    }
  }

  /// Borrows the application's.
  Connection(const Settings& settings, PGconn* borrowed, const sql::Patience& patience)
      : settings_(settings),
        patience_(patience),
        native_(borrowed),
        scope_(native_, sql::Owner::application, patience.deadline) {}

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  static bool in_transaction(PGconn* connection) noexcept {
    return PQtransactionStatus(connection) == PQTRANS_INTRANS &&
           PQpipelineStatus(connection) == PQ_PIPELINE_OFF;
  }

  [[nodiscard]] PGconn* native() const noexcept { return native_; }
  [[nodiscard]] SocketHandle socket() const noexcept { return socket_of(native_); }
  [[nodiscard]] sql::Instant deadline() const noexcept { return patience_.deadline; }

  void limit(const sql::Patience& patience) noexcept {
    patience_ = patience;
    scope_.wire().limit(patience.deadline);
  }

  /// Readies an idle connection; false if it has died.
  bool wake() noexcept {
    if (scope_.wire().reply_pending() && !sql::attempt([&] { scope_.wire().receive(); })) return false;
    return sql::is_quiet(socket());
  }

  [[nodiscard]] bool reusable() const noexcept {
    return !spoiled_ && scope_.wire().sound() &&
           (scope_.wire().reply_pending() || PQtransactionStatus(native_) == PQTRANS_IDLE);
  }

  std::optional<Entry> get(std::string_view key) {
    if (!scope_.wire().has_prepared())
      return answer(scope_.run({call({key, {}, {}, forever}, sql::only_read)})).current;
    return entry_in(read(key));
  }

  sql::Page page(std::string_view first, std::string_view end) {
    const std::string text = settings_.schema.fill(
        "SELECT record_key, CASE WHEN octet_length(value) <= $3 THEN value END, version, written_at, "
        "expires_at "
        "FROM {table} WHERE record_key >= $1 AND record_key < $2 ORDER BY record_key LIMIT $4");
    return {rows_of({text.c_str(),
                     {Parameter::binary(first), Parameter::binary(end),
                      Parameter::number(sql::largest_paged_value), Parameter::number(sql::page_rows)}}),
            now()};
  }

  PutResult put(const Write& write) {
    return unless_duplicate(write, [&] {
      return answer(owned_ ? committed([&] { return scope_.run({call(write)}); })
                           : scope_.close_after({scope_.open(), call(write)}));
    });
  }

  void start_purge() {
    // Rows are locked as they are chosen, or one that was taken again in between would be deleted. Unlike
    // clock_timestamp, statement_timestamp allows a range scan.
    const std::string text = settings_.schema.fill(
        "DELETE FROM {table} WHERE ctid = ANY (ARRAY(SELECT ctid FROM {table} WHERE expires_at < {never} "
        "AND expires_at < (date_part('epoch', statement_timestamp()) * 1e6)::bigint - $1 "
        "ORDER BY expires_at LIMIT $2 FOR UPDATE SKIP LOCKED))");
    scope_.wire().send(
        {{text.c_str(),
          {Parameter::number(sql::purge_lag.count()), Parameter::number(sql::PurgeSchedule::batch_rows)}}});
  }
  std::size_t finish_purge() { return scope_.wire().receive().changed(); }

  PutResult claim(const Write& write) {
    if (!owned_) watch_failures(native_);
    PutResult result = unless_duplicate(write, [&] {
      return scope_.wire().has_prepared() && duplicates_ == 0 && write.expected == absent
                 ? claim_as_new(write)
                 : answer(scope_.run({scope_.open(), call(write), {"SAVEPOINT idem_handler"}}));
    });
    if (result) {
      claim_ = {write.expected, std::string{write.value}, write.ttl};
    } else {
      abandon();
    }
    return result;
  }

  void finish(const Write& write, sql::Handler handler) {
    check_handler_left_it_open(handler);
    if (PQtransactionStatus(native_) == PQTRANS_IDLE) leave_in_doubt(write.key);
    try {
      // The savepoint is gone if the handler ended the transaction and began another.
      const Query ending{handler == sql::Handler::failed ? "ROLLBACK TO idem_handler"
                                                         : "RELEASE idem_handler"};
      const Query result{settings_.finish.c_str(),
                         {Parameter::binary(write.key), value_of(write), span_of(write.ttl),
                          span_of(plus(write.ttl, Duration{sql::expiry_slack(write.ttl)}))}};
      committed([&] { return scope_.close_after({ending, result}); });
    } catch (const ServerError& error) {
      if (error.sqlstate() == "3B001") leave_in_doubt(write.key);
      throw;
    }
  }

  void abandon() noexcept { scope_.undo(); }

  // What sql::BulkWrite needs.

  void begin_batch() { scope_.open_with_lock_wait(patience_); }
  void commit_batch() {
    committed([&] { return scope_.close_after({}); });
  }

  sql::Micros now() { return scope_.run({{settings_.schema.fill("SELECT {now}").c_str()}}).integer(0, 0); }

  std::vector<sql::Row> rows(std::span<const std::string_view> keys, sql::Lock lock) {
    const std::string text = settings_.schema.fill(
                                 "SELECT record_key, value, version, written_at, expires_at FROM {table} "
                                 "WHERE record_key = ANY ($1::text[]) ORDER BY record_key") +
                             (lock == sql::Lock::rows ? " FOR UPDATE" : "");
    return rows_of({text.c_str(), {Parameter::binary(array_of(ElementType::text, keys))}});
  }

  bool insert(std::span<const sql::NewRow> rows, sql::Existing existing) {
    using sql::NewRow;
    const auto with_rows = [&](const std::string& text) {
      return scope_.run({{text.c_str(),
                          {Parameter::binary(array_of(ElementType::text, rows, &NewRow::key)),
                           Parameter::binary(array_of(ElementType::bytea, rows, &NewRow::value)),
                           Parameter::binary(array_of(ElementType::bigint, rows, &NewRow::version)),
                           Parameter::binary(array_of(ElementType::bigint, rows, &NewRow::written_at)),
                           Parameter::binary(array_of(ElementType::bigint, rows, &NewRow::expires_at))}}});
    };
    if (existing == sql::Existing::fail && has_insert_function_)
      return with_rows(settings_.schema.fill("SELECT {insert}($1, $2, $3, $4, $5, '{table}')"))
                 .integer(0, 0) != 0;
    const char* const on_conflict =
        existing == sql::Existing::fail
            ? " ON CONFLICT DO NOTHING"
            : " ON CONFLICT (record_key) DO UPDATE SET value = excluded.value, version = excluded.version, "
              "written_at = excluded.written_at, expires_at = excluded.expires_at";
    return with_rows(settings_.schema.fill("INSERT INTO {table} {rows}") + on_conflict).changed() ==
           rows.size();
  }

 private:
  /// One is often alone, and a read in vain costs the next new key a round trip.
  static constexpr int run_of_duplicates = 2;

  static void note_notice(void* self, const PGresult* notice) noexcept {
    if (field(notice, PG_DIAG_SOURCE_FUNCTION) == "SyncRepWaitForLSN")
      static_cast<Connection*>(self)->spoiled_ = true;
  }

  /// A wait for a synchronous standby that is cancelled ends in success, with only a warning. After a
  /// StoreError the write would be resent, found, and believed.
  template <class Commit>
  Result committed(const Commit& commit) {
    Result result = commit();
    if (spoiled_)
      throw OutcomeUnknown("idem: PostgreSQL: the commit may not have reached the synchronous standby");
    return result;
  }

  Result read(std::string_view key) {
    return scope_.run(
        {{settings_.limit_read.c_str(), {lock_wait()}}, {settings_.read.c_str(), {Parameter::binary(key)}}});
  }

  static std::optional<Entry> entry_in(const Result& found) {
    return found.rows() != 0 ? row_at(found, 0).take_entry(found.integer(0, 5)) : std::nullopt;
  }

  /// Makes `write` by `make`. In a run of duplicates it reads first, which costs the server half as much.
  template <std::invocable Make>
  PutResult unless_duplicate(const Write& write, const Make& make) {
    if (write.expected != absent) return make();
    if (duplicates_ >= run_of_duplicates && scope_.wire().has_prepared()) {
      const Result found = read(write.key);
      // Only a write waits for a transaction that is erasing the entry.
      if (auto entry = entry_in(found); entry && found.integer(0, 6) != 0)
        return PutResult::conflict(std::move(entry));
    }
    PutResult result = make();
    duplicates_ = result ? 0 : std::min(duplicates_ + 1, run_of_duplicates);
    return result;
  }

  /// A key that has a row costs it a second round trip.
  PutResult claim_as_new(const Write& write) {
    // The row is stamped before any wait for a rival, and must live no shorter for that.
    const Query insert{
        settings_.claim_new.c_str(),
        {Parameter::binary(write.key), value_of(write), span_of(plus(write.ttl, patience_.lock_wait))}};
    const Result inserted = scope_.run({scope_.open(),
                                        {settings_.limit_lock_wait.c_str(), {lock_wait()}},
                                        insert,
                                        {"SAVEPOINT idem_handler"}});
    if (inserted.rows() != 0) return PutResult::applied(sql::to_version(inserted.integer(0, 0)));
    return answer(scope_.run({{"ROLLBACK AND CHAIN"}, call(write), {"SAVEPOINT idem_handler"}}));
  }

  [[nodiscard]] Parameter lock_wait() const {
    return Parameter::number(patience_.lock_wait_in<std::chrono::milliseconds>());
  }

  /// NULL is for ever.
  static Parameter span_of(Duration span) {
    return sql::to_column(span) != 0 ? Parameter::number(sql::to_column(span)) : Parameter{};
  }

  static Parameter value_of(const Write& write) {
    // libpq counts in int, and the server takes no larger message.
    if (write.value.size() >= std::size_t{1000} << 20)
      throw StoreFull("idem: PostgreSQL takes values under 1000 MiB");
    return Parameter::binary(write.value);
  }

  [[nodiscard]] Query call(const Write& write, std::int64_t expected) const {
    return {settings_.put.c_str(),
            {Parameter::binary(write.key), Parameter::number(expected), value_of(write),
             Parameter::number(sql::to_column(write.ttl)), lock_wait()}};
  }
  [[nodiscard]] Query call(const Write& write) const { return call(write, sql::to_column(write.expected)); }

  static PutResult answer(const Result& result) {
    const Version version = sql::to_version(result.integer(0, 1));
    if (result.integer(0, 0) != 0) return PutResult::applied(version);
    if (version == absent) return PutResult::conflict(std::nullopt);
    return PutResult::conflict(
        Entry{std::string{result.bytes(0, 3)}, version, Duration{result.integer(0, 2)}});
  }

  static sql::Row row_at(const Result& result, int i) {
    return {{std::string{result.bytes(i, 0)}, std::string{result.bytes(i, 1)}, result.integer(i, 2),
             result.integer(i, 3), result.integer(i, 4)}};
  }

  std::vector<sql::Row> rows_of(Query query) {
    const Result result = scope_.run({std::move(query)});
    std::vector<sql::Row> rows;
    rows.reserve(static_cast<std::size_t>(result.rows()));
    for (int i = 0; i < result.rows(); ++i) rows.push_back(row_at(result, i));
    return rows;
  }

  void check_handler_left_it_open(sql::Handler handler) {
    const PGTransactionStatusType status = PQtransactionStatus(native_);
    if (status == PQTRANS_UNKNOWN || (status == PQTRANS_INERROR && failure_asks_for_retry(native_))) {
      const std::string cause = fmt::format("idem: PostgreSQL aborted the transaction: {}", last_error());
      scope_.doom();
      throw TransactionAborted(cause);
    }
    if (status == PQTRANS_ACTIVE || scope_.wire().reply_pending()) {
      // No rollback can be sent, and the claim must never be committed.
      spoiled_ = true;
      sql::hang_up(socket());
      throw StoreError("idem: the handler left a query running or its results unread", Applied::no);
    }

    if (status == PQTRANS_INERROR && handler == sql::Handler::succeeded)
      sql::throw_swallowed_failure(last_error());
  }

  /// After a handler's ROLLBACK its statements commit by themselves, so the claim must stand in a retry's
  /// way.
  [[noreturn]] void leave_in_doubt(std::string_view key) {
    if (owned_ && wake()) sql::attempt([&] { put({key, claim_.expected, claim_.value, claim_.ttl}); });
    sql::throw_ended_by_handler();
  }

  /// Only its first line: the others can quote a row.
  [[nodiscard]] std::string_view last_error() const noexcept {
    const std::string_view message = PQerrorMessage(native_);
    return message.substr(0, message.find('\n'));
  }

  const Settings& settings_;
  sql::Patience patience_;
  Handle owned_;
  PGconn* native_;
  Scope scope_;
  sql::KeptClaim claim_;
  bool spoiled_ = false;
  bool has_insert_function_ = false;
  /// How many of the last writes that expected no entry found one, in a row.
  int duplicates_ = 0;
};

}  // namespace idem::detail::postgres
