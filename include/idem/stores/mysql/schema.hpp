#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <idem/stores/sql/row.hpp>
#include <idem/stores/sql/schema.hpp>

namespace idem::detail::mysql {

/// How far a version may be from the server's clock. It is then still above those of the key's purged rows.
inline constexpr Duration guess_tolerance = std::chrono::seconds{1};
static_assert(2 * guess_tolerance < sql::purge_lag);

/// A table's routines. Only the first two are needed; see ShortRoutines for the others.
enum class Routine { put, finish, claim, commit };

/// The SQL for one table.
class Schema {
 public:
  /// What follows the table's name in the routine's.
  static constexpr std::string_view suffix(Routine routine) {
    return std::array{"_put_v1", "_finish_v1", "_claim_v1", "_commit_v1"}.at(
        static_cast<std::size_t>(routine));
  }

  explicit Schema(std::string_view name) : table_(name, '`') {}

  [[nodiscard]] const sql::TableName& table() const noexcept { return table_; }

  /// An INSERT up to its rows.
  [[nodiscard]] std::string insert() const {
    return fmt::format("INSERT INTO {} (record_key, value, version, written_at, expires_at) VALUES ",
                       table_.full());
  }

  /// With `drop_scratch_row`, a write that leaves nothing but makes its commit flush the log.
  [[nodiscard]] std::string add_scratch_row() const {
    return fmt::format("{}({}, X'', 0, 0, 0)", insert(), scratch_key);
  }
  [[nodiscard]] std::string drop_scratch_row() const {
    return fmt::format("DELETE FROM {} WHERE record_key = {}", table_.full(), scratch_key);
  }

  /// `text` with this table's names and the constants filled in.
  [[nodiscard]] std::string fill(std::string_view text) const {
    return fmt::format(
        fmt::runtime(text), fmt::arg("table", table_.full()),
        fmt::arg("put", table_.full(suffix(Routine::put))),
        fmt::arg("finish", table_.full(suffix(Routine::finish))),
        fmt::arg("claim", table_.full(suffix(Routine::claim))),
        fmt::arg("commit", table_.full(suffix(Routine::commit))), fmt::arg("mark", sql::schema_mark),
        fmt::arg("never", sql::never), fmt::arg("grace", default_grace.count()),
        fmt::arg("add_scratch_row", add_scratch_row()), fmt::arg("drop_scratch_row", drop_scratch_row()),
        fmt::arg("insert", insert()), fmt::arg("tolerance", guess_tolerance.count()),
        fmt::arg("key_bytes", max_store_key_bytes),
        // NOW() follows the session's time zone, and repeats an hour in autumn.
        fmt::arg("now", "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"));
  }

  [[nodiscard]] std::string table_ddl() const { return fill(create_table); }
  [[nodiscard]] std::string ddl(Routine routine) const {
    return fill(std::array{put_routine, finish_routine, claim_routine, commit_routine}.at(
        static_cast<std::size_t>(routine)));
  }
  [[nodiscard]] std::vector<std::string> ddl() const {
    return {table_ddl(), ddl(Routine::put), ddl(Routine::finish), ddl(Routine::claim), ddl(Routine::commit)};
  }

 private:
  /// No record's key is like it, and no other connection waits for it.
  static constexpr std::string_view scratch_key = "CONCAT(X'01', CAST(CONNECTION_ID() AS BINARY))";

  // Every collation of a text column merges some keys.
  static constexpr std::string_view create_table = R"(CREATE TABLE {table} (
  record_key VARBINARY({key_bytes}) NOT NULL PRIMARY KEY,
  version BIGINT NOT NULL,
  written_at BIGINT NOT NULL,
  expires_at BIGINT NOT NULL,
  value LONGBLOB NOT NULL,
  INDEX expiry (expires_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC COMMENT = '{mark}')";

  // A routine makes a conditional write one round trip without multi-statements, which would widen any SQL
  // injection in a handler. Each of its statements reads the clock anew.
  static constexpr std::string_view put_routine = R"(CREATE PROCEDURE {put}(
  k VARBINARY({key_bytes}), expected BIGINT, v LONGBLOB, ttl BIGINT, wait_s INT, joined BOOL, claiming BOOL)
SQL SECURITY INVOKER
BEGIN
  /* expected: a version, 0 for no live row, -1 to read only. Times are in microseconds, a ttl of 0 is for ever. */
  DECLARE usual_wait BIGINT DEFAULT @@SESSION.innodb_lock_wait_timeout;
  DECLARE clock, its_version, its_written_at, its_expires_at BIGINT DEFAULT 0;
  DECLARE its_value LONGBLOB;
  DECLARE applied BOOL DEFAULT FALSE;
  DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
    SET SESSION innodb_lock_wait_timeout = usual_wait;
    RESIGNAL;
  END;
  SET SESSION innodb_lock_wait_timeout = wait_s;
  put: BEGIN
    /* A replay takes no lock. In a joined transaction this read could be stale, or lock a gap. */
    IF expected < 0 OR (expected = 0 AND NOT joined) THEN
      SELECT version, written_at, expires_at, value INTO its_version, its_written_at, its_expires_at, its_value
        FROM {table} WHERE record_key = k;
      SET clock = {now};
      IF expected < 0 OR its_expires_at > clock THEN LEAVE put; END IF;
    END IF;
    IF joined THEN
      /* Once the transaction is gone, no savepoint lasts, and the write would commit by itself. */
      BEGIN
        DECLARE EXIT HANDLER FOR 1305
          SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213, MESSAGE_TEXT = 'the joined transaction has ended';
        SAVEPOINT idem_probe;
        RELEASE SAVEPOINT idem_probe;
      END;
    ELSE
      START TRANSACTION READ WRITE;
    END IF;
    IF expected = 0 THEN
      /* An upsert locks the key and no gap. A joined connection may count a row that it only found, so its
         new row starts out expired and is judged below. */
      INSERT INTO {table} (record_key, value, version, written_at, expires_at)
        VALUES (k, IF(joined, X'', v), clock, clock, IF(joined, 0, IF(ttl = 0, {never}, clock + ttl)))
        ON DUPLICATE KEY UPDATE version = version;
      SET applied = ROW_COUNT() = 1 AND NOT joined, its_version = clock;
      /* After a wait for a rival that rolled back, the row is stamped again. */
      IF applied AND {now} - clock < 10000 THEN LEAVE put; END IF;
    END IF;
    SELECT version, written_at, expires_at, value INTO its_version, its_written_at, its_expires_at, its_value
      FROM {table} WHERE record_key = k FOR UPDATE;
    SET clock = {now};
    IF applied OR IF(its_expires_at > clock, its_version, 0) = expected THEN
      SET applied = TRUE, its_version = GREATEST(its_version + 1, clock);
      UPDATE {table} SET value = v, version = its_version, written_at = clock,
        expires_at = IF(ttl = 0, {never}, clock + ttl) WHERE record_key = k;
    ELSEIF joined AND expected > 0 THEN
      /* A snapshot shows a newer row only once its own transaction has changed it. Without this, the caller
         would go on reading the version that has just conflicted. */
      UPDATE {table} SET written_at = written_at + 1 WHERE record_key = k;
    END IF;
  END put;
  /* Without a binary log, InnoDB shows a commit before it is on disk, and a crash could take back a row that
     a duplicate was told of. Committing any write flushes all that came before. */
  IF NOT applied AND its_expires_at > clock AND clock - its_written_at < {grace} AND NOT @@log_bin THEN
    IF NOT joined THEN START TRANSACTION READ WRITE; END IF;
    BEGIN
      DECLARE CONTINUE HANDLER FOR 1792 BEGIN END; /* The application's transaction is read-only. */
      {add_scratch_row};
      {drop_scratch_row};
    END;
  END IF;
  SET SESSION innodb_lock_wait_timeout = usual_wait;
  IF NOT joined THEN
    IF applied AND claiming THEN SAVEPOINT idem_handler; ELSE COMMIT; END IF;
  END IF;
  SELECT applied, its_version, its_written_at, its_expires_at, its_value, clock;
END)";

  static constexpr std::string_view finish_routine = R"(CREATE PROCEDURE {finish}(
  k VARBINARY({key_bytes}), v LONGBLOB, ttl BIGINT, joined BOOL, failed BOOL)
SQL SECURITY INVOKER
BEGIN
  DECLARE clock BIGINT DEFAULT {now};
  /* The savepoint is gone if the transaction ended under the handler. */
  IF NOT joined THEN
    IF failed THEN ROLLBACK TO SAVEPOINT idem_handler; ELSE RELEASE SAVEPOINT idem_handler; END IF;
  END IF;
  UPDATE {table} SET value = v, version = GREATEST(version + 1, clock), written_at = clock,
    expires_at = IF(ttl = 0, {never}, clock + ttl) WHERE record_key = k;
  IF NOT joined THEN COMMIT; END IF;
END)";

  static constexpr std::string_view claim_routine = R"(CREATE PROCEDURE {claim}(
  k VARBINARY({key_bytes}), v LONGBLOB, ttl BIGINT, guess BIGINT, wait_s INT)
SQL SECURITY INVOKER
BEGIN
  /* Claims a key that has no row, with the caller's guess at the clock as its version, and says nothing. */
  DECLARE usual_wait BIGINT DEFAULT @@SESSION.innodb_lock_wait_timeout;
  DECLARE is_new BOOL;
  DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
    SET SESSION innodb_lock_wait_timeout = usual_wait;
    RESIGNAL;
  END;
  /* Under SERIALIZABLE, the read waits for locks too. */
  SET SESSION innodb_lock_wait_timeout = wait_s;
  SELECT COUNT(*) = 0 AND ABS({now} - guess) < {tolerance}
    INTO is_new FROM {table} WHERE record_key = k;
  IF is_new THEN
    START TRANSACTION READ WRITE;
    /* The row is stamped before any wait for a rival, and must live no shorter for that. */
    INSERT INTO {table} (record_key, value, version, written_at, expires_at)
      VALUES (k, v, guess, {now},
        IF(ttl = 0, {never}, written_at + ttl + wait_s * 1000000))
      ON DUPLICATE KEY UPDATE version = version;
    SET is_new = ROW_COUNT() = 1;
  END IF;
  SET SESSION innodb_lock_wait_timeout = usual_wait;
  IF is_new THEN SAVEPOINT idem_handler; ELSE CALL {put}(k, 0, v, ttl, wait_s, FALSE, TRUE); END IF;
END)";

  static constexpr std::string_view commit_routine = R"(CREATE PROCEDURE {commit}(
  k VARBINARY({key_bytes}), v LONGBLOB, ttl BIGINT, slack BIGINT)
SQL SECURITY INVOKER
BEGIN
  RELEASE SAVEPOINT idem_handler;
  /* An expiry that is at most slack too late stays, which spares its index a change. */
  UPDATE {table} SET value = v, written_at = {now},
    version = GREATEST(version + 1, {now}),
    expires_at = IF(ttl = 0, {never},
      IF(expires_at - {now} - ttl BETWEEN 0 AND slack, expires_at,
        {now} + ttl))
    WHERE record_key = k;
  COMMIT;
END)";

  sql::TableName table_;
};

}  // namespace idem::detail::mysql
