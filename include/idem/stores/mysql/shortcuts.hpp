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

#include <idem/stores/mysql/row_arrays.hpp>
#include <idem/stores/mysql/schema.hpp>
#include <idem/stores/mysql/statement.hpp>

namespace idem::detail::mysql {

/// What the put routine answers: whether it wrote, the key's row, and the server's clock.
struct Reply {
  /// `cell(n)` gives the text of the routine's nth column.
  template <std::invocable<std::size_t> Cell>
  static Reply from(const Cell& cell) {
    const auto number = [&](std::size_t n) { return parse_number<std::int64_t>(cell(n)).value_or(0); };
    return {number(0) != 0, {{{}, std::string{cell(4)}, number(1), number(2), number(3)}}, number(5)};
  }

  PutResult result() && {
    return applied ? PutResult::applied(sql::to_version(row.version))
                   : PutResult::conflict(row.take_entry(now));
  }

  bool applied = false;
  sql::Row row;
  sql::Micros now = 0;
};

/// The writes that meet no obstacle, as prepared blocks of statements, which cost MariaDB far less than the
/// routines do. A block waits for no lock. If it cannot write, it has the put routine read the key.
class Shortcuts {
 public:
  /// Throws ServerError if the server cannot prepare blocks, as MySQL cannot.
  Shortcuts(Wire& wire, const Schema& schema)
      : create_(wire, schema.fill(attempt(insert, "COMMIT"))),
        claim_(wire, schema.fill(attempt(insert, "SAVEPOINT idem_handler"))),
        replace_(wire, schema.fill(attempt(update_if(), "COMMIT"))),
        finish_(wire,
                schema.fill(fmt::format("BEGIN NOT ATOMIC RELEASE SAVEPOINT idem_handler; {}; COMMIT; END",
                                        update("GREATEST(version + 1, {now})")))),
        insert_rows_(wire, schema.fill("{insert} (?, ?, ?, ?, ?)")) {
    note_clock(wire.run(schema.fill("SELECT {now}")).only_row().integer(0));
  }

  /// The server's clock has just shown `now`.
  void note_clock(sql::Micros now) noexcept { clock_offset_ = now - own_clock(); }

  /// None, with nothing written, if it takes the put routine.
  std::optional<PutResult> put(Wire& wire, const Write& write, bool claiming) {
    if (claiming && write.expected != absent) return std::nullopt;
    // A block could tell the version only in a result set, which costs much of what the block saves. So the
    // version is made here, from a guess at the server's clock that the server checks. Expiry takes no guess.
    const sql::Micros guess = own_clock() + clock_offset_;
    const std::int64_t expected = sql::to_column(write.expected);
    const std::int64_t version = expected == sql::never ? expected : std::max(expected + 1, guess);
    const std::int64_t ttl = sql::to_column(write.ttl);
    const sql::Micros slack = sql::expiry_slack(write.ttl);
    const auto cells = write.expected == absent ? run(wire, claiming ? claim_ : create_, write.key, write.key,
                                                      write.value, guess, version, ttl)
                                                : run(wire, replace_, write.key, write.value, version, ttl,
                                                      slack, ttl, write.key, expected, guess);
    if (!cells) return PutResult::applied(sql::to_version(version));
    Reply reply =
        Reply::from([&](std::size_t n) { return cells->at(n) ? std::string_view{*cells->at(n)} : ""; });
    if (reply.row.matches(write.expected, reply.now)) return std::nullopt;
    return std::move(reply).result();
  }

  /// Replaces the claim of a handler that succeeded, and commits.
  void finish(Wire& wire, const Write& write) {
    const std::int64_t ttl = sql::to_column(write.ttl);
    run(wire, finish_, write.value, ttl, sql::expiry_slack(write.ttl), ttl, write.key);
  }

  /// Inserts rows in the open transaction, for a server that `takes_arrays`.
  void insert_all(Wire& wire, std::span<const sql::NewRow> rows) {
    RowArrays arrays{rows};
    std::array columns = arrays.bindings();
    insert_rows_.run_for_each(wire, rows.size(), columns);
  }

 private:
  static sql::Micros own_clock() noexcept {
    return std::chrono::duration_cast<Duration>(sql::steady_now().time_since_epoch()).count();
  }

  /// Runs `write` and then `ending`. The errors that it catches leave nothing written: a row or a lock in the
  /// way, a wrong guess, and a server or a user that may only read.
  static std::string attempt(std::string_view write, std::string_view ending) {
    return fmt::format(R"(BEGIN NOT ATOMIC
  DECLARE EXIT HANDLER FOR SQLSTATE '23000', 1205, 1142, 1290, 1836 CALL {{put}}(?, -1, '', 0, 1, FALSE, FALSE);
  START TRANSACTION READ WRITE;
  SET STATEMENT innodb_lock_wait_timeout = 0, lock_wait_timeout = 0 FOR {};
  {};
END)",
                       write, ending);
  }

  // A guess within a second leaves a version above those of the key's purged rows; see sql::purge_lag.
  static constexpr std::string_view insert =
      "{insert} (?, ?, IF(ABS({now} - ?) < 1000000, ?, NULL), {now}, COALESCE({now} + NULLIF(?, 0), "
      "{never}))";

  static std::string update(std::string_view version) {
    return fmt::format(
        "UPDATE {{table}} SET value = ?, version = {0}, written_at = {{now}}, "
        "expires_at = IF(expires_at - {1} BETWEEN 0 AND ?, expires_at, {1}) WHERE record_key = ?",
        version, "COALESCE({now} + NULLIF(?, 0), {never})");
  }

  static std::string update_if() {
    return update("?") +
           " AND version = ? AND expires_at > {now} AND ABS({now} - ?) < 1000000; "
           "IF ROW_COUNT() = 0 THEN SIGNAL SQLSTATE '23000'; END IF";
  }

  template <class... Values>
    requires requires(const Values&... values) { (binding(values), ...); }
  static std::optional<SqlRow::Cells> run(Wire& wire, Statement& block, const Values&... values) {
    std::array bindings{binding(values)...};
    return block.run(wire, bindings).first_row;
  }

  Statement create_;
  Statement claim_;
  Statement replace_;
  Statement finish_;
  Statement insert_rows_;
  sql::Micros clock_offset_ = 0;
};

}  // namespace idem::detail::mysql
