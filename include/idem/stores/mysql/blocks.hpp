#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <idem/stores/mysql/durable_rows.hpp>
#include <idem/stores/mysql/reply.hpp>
#include <idem/stores/mysql/row_arrays.hpp>

namespace idem::detail::mysql {

/// The calls that meet no obstacle, as prepared blocks of statements, which cost MariaDB far less than the
/// routines do. What a block cannot do is left to the routines.
class Blocks {
 public:
  /// Throws ServerError if the server cannot prepare blocks, as MySQL cannot.
  Blocks(Wire& wire, const Schema& schema, DurableRows& durable)
      : read_(wire, schema.fill(block(select, "COMMIT"))),
        create_(wire, schema.fill(attempt(insert, "COMMIT"))),
        claim_(wire, schema.fill(attempt(insert, "SAVEPOINT idem_handler"))),
        replace_(wire, schema.fill(attempt(std::string{update} + if_unchanged, "COMMIT"))),
        finish_(wire, schema.fill(block("RELEASE SAVEPOINT idem_handler", update, "COMMIT"))),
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
    std::optional<Reply> reply = Reply::to(wire, read_, key);
    if (!reply || !durable_.has(key, sql::to_version(reply->row.version))) return std::nullopt;
    return reply->row.take_entry(reply->now);
  }

  /// None, with nothing written, if it takes the put routine. It waits for no lock.
  std::optional<PutResult> put(Wire& wire, const Write& write, bool claiming) {
    if (claiming && write.expected != absent) return std::nullopt;
    const sql::Micros guess = clock_.now();
    const std::int64_t expected = sql::to_column(write.expected);
    const std::int64_t version = successor(expected, guess);
    const std::int64_t ttl = sql::to_column(write.ttl);
    std::optional<Reply> seen =
        write.expected == absent ? Reply::to(wire, claiming ? claim_ : create_, write.key, write.key,
                                             write.value, guess, version, ttl)
                                 : Reply::to(wire, replace_, write.key, write.value, version, ttl,
                                             sql::expiry_slack(write.ttl), ttl, write.key, expected, guess);
    if (!seen) {
      if (!claiming) durable_.note(write.key, sql::to_version(version));
      return PutResult::applied(sql::to_version(version));
    }
    note(write.key, *seen, claiming);
    if (seen->row.matches(write.expected, seen->now)) return std::nullopt;
    return std::move(*seen).result();
  }

  /// Replaces the `claim` of a handler that succeeded, and commits.
  void finish(Wire& wire, const Write& write, Version claim) {
    const std::int64_t version = successor(sql::to_column(claim), clock_.now());
    const std::int64_t ttl = sql::to_column(write.ttl);
    Reply::to(wire, finish_, write.value, version, ttl, sql::expiry_slack(write.ttl), ttl, write.key);
    durable_.note(write.key, sql::to_version(version));
  }

  /// Inserts rows in the open transaction, for a server that `takes_arrays`.
  void insert_all(Wire& wire, std::span<const sql::NewRow> rows) {
    RowArrays arrays{rows};
    std::array columns = arrays.bindings();
    insert_rows_.run_for_each(wire, rows.size(), columns);
  }

 private:
  /// It has the put routine's columns.
  static constexpr std::string_view select =
      "SELECT FALSE, version, written_at, expires_at, value, {now} FROM {table} WHERE record_key = ?";

  static constexpr std::string_view insert =
      "{insert} (?, ?, IF(ABS({now} - ?) < 1000000, ?, NULL), {now}, "
      "COALESCE({now} + NULLIF(?, 0), {never}))";
  static constexpr std::string_view update =
      "UPDATE {table} SET value = ?, version = ?, written_at = {now}, "
      "expires_at = IF(expires_at - COALESCE({now} + NULLIF(?, 0), {never}) BETWEEN 0 AND ?, "
      "expires_at, COALESCE({now} + NULLIF(?, 0), {never})) WHERE record_key = ?";
  static constexpr const char* if_unchanged =
      " AND version = ? AND expires_at > {now} AND ABS({now} - ?) < 1000000; "
      "IF ROW_COUNT() = 0 THEN SIGNAL SQLSTATE '23000'; END IF";

  static std::string block(const std::convertible_to<std::string_view> auto&... statements) {
    return ("BEGIN NOT ATOMIC " + ... + fmt::format("{}; ", statements)) + "END";
  }

  /// Runs `write` and then `ending`, or has the put routine read the key. The errors that it catches leave
  /// nothing written: a row or a lock in the way, a wrong guess, and a server or a user that may only read.
  static std::string attempt(std::string_view write, std::string_view ending) {
    return block(
        "DECLARE EXIT HANDLER FOR SQLSTATE '23000', 1205, 1142, 1290, 1836 "
        "CALL {put}(?, -1, '', 0, 1, FALSE, FALSE)",
        "START TRANSACTION READ WRITE",
        fmt::format("SET STATEMENT innodb_lock_wait_timeout = 0, lock_wait_timeout = 0 FOR {}", write),
        ending);
  }

  static std::int64_t successor(std::int64_t version, sql::Micros now) noexcept {
    return std::max(std::min(version, sql::never - 1) + 1, now);
  }

  Statement read_;
  Statement create_;
  Statement claim_;
  Statement replace_;
  Statement finish_;
  Statement insert_rows_;
  DurableRows& durable_;
  ClockGuess clock_;
};

}  // namespace idem::detail::mysql
