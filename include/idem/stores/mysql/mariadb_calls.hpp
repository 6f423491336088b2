#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <idem/stores/mysql/block.hpp>
#include <idem/stores/mysql/clock.hpp>
#include <idem/stores/mysql/durable_rows.hpp>
#include <idem/stores/mysql/row_arrays.hpp>

namespace idem::detail::mysql {

/// The calls that meet no obstacle, as prepared blocks, which cost MariaDB far less than the routines do.
class MariadbCalls {
 public:
  /// Throws ServerError if they cannot be prepared.
  MariadbCalls(Wire& wire, const Schema& schema, DurableRows& durable)
      : read_(wire, schema, {"DECLARE CONTINUE HANDLER FOR 1205 BEGIN END", at_once(select), "COMMIT"}),
        create_(wire, schema, {or_else_read, begin, at_once(insert), "COMMIT"}),
        claim_(wire, schema, {or_else_read, begin, at_once(insert), "SAVEPOINT idem_handler"}),
        replace_(wire, schema,
                 {or_else_read, begin, at_once(update) + if_unchanged, unless_updated, "COMMIT"}),
        finish_(wire, schema, {"RELEASE SAVEPOINT idem_handler", update, "COMMIT"}),
        insert_rows_(wire, schema.fill("{insert} (?, ?, ?, ?, ?)")),
        durable_(durable),
        clock_(wire, schema) {}

  /// Learns from the put routine, which flushes any live row that it shows.
  void note(std::string_view key, const Reply& reply, bool claiming) noexcept {
    clock_.set(reply.now);
    if (reply.applied ? !claiming : reply.row.expires_at > reply.now)
      durable_.note(key, sql::to_version(reply.row.version));
  }

  /// The key's entry, if it has one that is known to be on disk.
  std::optional<Entry> get(Wire& wire, std::string_view key) {
    if (!durable_.may_have(key)) return std::nullopt;
    std::optional<Reply> reply = read_.run(wire, {.key = key});
    if (!reply || !durable_.has(key, sql::to_version(reply->row.version))) return std::nullopt;
    return reply->row.take_entry(reply->now);
  }

  /// None, with nothing written, if it takes the put routine.
  std::optional<PutResult> put(Wire& wire, const Write& write, bool claiming, const sql::Patience& patience) {
    if (claiming && write.expected != absent) return std::nullopt;
    Block::Values values = values_of(write, write.expected);
    values.wait = patience.lock_wait_in<std::chrono::seconds>();
    Block& block = write.expected != absent ? replace_ : claiming ? claim_ : create_;
    std::optional<Reply> seen = block.run(wire, values);
    if (!seen) {
      if (!claiming) durable_.note(write.key, sql::to_version(values.version));
      return PutResult::applied(sql::to_version(values.version));
    }
    note(write.key, *seen, claiming);
    if (seen->row.matches(write.expected, seen->now)) return std::nullopt;
    return std::move(*seen).result();
  }

  /// Replaces the `claim` of a handler that succeeded, and commits.
  void finish(Wire& wire, const Write& write, Version claim) {
    const Block::Values values = values_of(write, claim);
    finish_.run(wire, values);
    durable_.note(write.key, sql::to_version(values.version));
  }

  /// Inserts rows in the open transaction, for a server that `takes_arrays`.
  void insert_all(Wire& wire, std::span<const sql::NewRow> rows) {
    RowArrays arrays{rows};
    std::array columns = arrays.bindings();
    insert_rows_.run_for_each(wire, rows.size(), columns);
  }

 private:
  static constexpr const char* begin = "START TRANSACTION READ WRITE";
  /// It has the put routine's columns.
  static constexpr const char* select =
      "SELECT FALSE, version, written_at, expires_at, value, {now} FROM {table} WHERE record_key = $key";
  static constexpr const char* insert =
      "{insert} ($key, $value, IF(ABS({now} - $guess) < {tolerance}, $version, NULL), {now}, "
      "COALESCE({now} + NULLIF($ttl, 0), {never}))";
  static constexpr const char* update =
      "UPDATE {table} SET value = $value, version = $version, written_at = {now}, "
      "expires_at = IF(expires_at - COALESCE({now} + NULLIF($ttl, 0), {never}) BETWEEN 0 AND $slack, "
      "expires_at, COALESCE({now} + NULLIF($ttl, 0), {never})) WHERE record_key = $key";
  static constexpr const char* if_unchanged =
      " AND version = $expected AND expires_at > {now} AND ABS({now} - $guess) < {tolerance}";
  static constexpr const char* unless_updated = "IF ROW_COUNT() = 0 THEN SIGNAL SQLSTATE '23000'; END IF";
  /// For a row or a lock in the way, a wrong guess, and a server or a user that may only read.
  static constexpr const char* or_else_read =
      "DECLARE EXIT HANDLER FOR SQLSTATE '23000', 1205, 1142, 1290, 1836 "
      "BEGIN ROLLBACK; CALL {put}($key, -1, '', 0, $wait, FALSE, FALSE); END";

  /// A statement reads the clock as it starts, so it must wait for no lock.
  static std::string at_once(std::string_view statement) {
    return fmt::format("SET STATEMENT innodb_lock_wait_timeout = 0, lock_wait_timeout = 0 FOR {}", statement);
  }

  [[nodiscard]] Block::Values values_of(const Write& write, Version previous) const noexcept {
    const sql::Micros guess = clock_.now();
    return {.key = write.key,
            .value = write.value,
            .expected = sql::to_column(previous),
            .version = sql::next_version(sql::to_column(previous), guess),
            .guess = guess,
            .ttl = sql::to_column(write.ttl),
            .slack = sql::expiry_slack(write.ttl)};
  }

  Block read_;
  Block create_;
  Block claim_;
  Block replace_;
  Block finish_;
  Statement insert_rows_;
  DurableRows& durable_;
  ClockGuess clock_;
};

}  // namespace idem::detail::mysql
