#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <idem/stores/sql/row.hpp>
#include <idem/stores/sql/schema.hpp>

namespace idem::detail::postgres {

/// The SQL for one table.
class Schema {
 public:
  explicit Schema(std::string_view name) : table_(name, '"') {}

  [[nodiscard]] const sql::TableName& table() const noexcept { return table_; }
  [[nodiscard]] std::string function() const { return table_.full("_put_v1"); }
  [[nodiscard]] std::string insert_function() const { return table_.full("_insert_v1"); }

  /// `text` with this table's names and the constants filled in.
  [[nodiscard]] std::string fill(std::string_view text) const {
    return fmt::format(fmt::runtime(text), fmt::arg("table", table_.full()),
                       fmt::arg("index", table_.local("_expiry")), fmt::arg("put", function()),
                       fmt::arg("insert", insert_function()), fmt::arg("mark", sql::schema_mark),
                       fmt::arg("never", sql::never), fmt::arg("rows", rows_in_arrays),
                       fmt::arg("now", "(date_part('epoch', clock_timestamp()) * 1e6)::bigint"));
  }

  /// What a store cannot do without. The function comes last.
  [[nodiscard]] std::vector<std::string> needed_ddl() const {
    return {fill(R"(CREATE TABLE {table} (
  version bigint NOT NULL,
  written_at bigint NOT NULL,
  expires_at bigint NOT NULL,
  record_key text COLLATE "C" PRIMARY KEY,
  value bytea NOT NULL
))"),
            fill("CREATE INDEX {index} ON {table} (expires_at) WHERE expires_at < {never}"),
            fill("COMMENT ON TABLE {table} IS '{mark}'"), fill(quick_compression), fill(put_function)};
  }

  /// ON CONFLICT makes new rows cost half as much again. Outside a function, a plain INSERT that meets a row
  /// would put that row's key in the server's log. The caller names the table, because its search_path may
  /// find the function of another schema's.
  [[nodiscard]] std::string insert_function_ddl() const {
    return fill(R"(CREATE FUNCTION {insert}(text[], bytea[], bigint[], bigint[], bigint[], regclass)
RETURNS boolean LANGUAGE plpgsql AS $$
-- Inserts all of the rows, or none if a key has one.
BEGIN
  EXECUTE format('INSERT INTO %s {rows}', $6)
    USING $1, $2, $3, $4, $5;
  RETURN true;
EXCEPTION WHEN unique_violation THEN
  RETURN false;
END $$)");
  }

  [[nodiscard]] std::vector<std::string> ddl() const {
    std::vector<std::string> statements = needed_ddl();
    statements.push_back(insert_function_ddl());
    return statements;
  }

 private:
  /// What follows the table in an INSERT of the rows in five arrays.
  static constexpr std::string_view rows_in_arrays =
      "(record_key, value, version, written_at, expires_at) SELECT unnest($1::text[]), "
      "unnest($2::bytea[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::bigint[])";

  // The default method takes up to ten times as long over a large result. LZ4 is an option from version 14
  // on.
  static constexpr std::string_view quick_compression = R"(DO $$ BEGIN
  EXECUTE 'ALTER TABLE {table} ALTER value SET COMPRESSION lz4';
EXCEPTION WHEN OTHERS THEN NULL;
END $$)";

  // A function makes a conditional write one round trip, reads the clock after each wait, confines its
  // settings to itself, and keeps its plans behind a pooler.
  static constexpr std::string_view put_function = R"(CREATE FUNCTION {put}(
  k text, expected bigint, v bytea, ttl bigint, wait_ms text,
  OUT applied boolean, OUT its_version bigint, OUT its_age bigint, OUT its_value bytea)
LANGUAGE plpgsql SET lock_timeout = 0 SET enable_seqscan = off AS $$
-- expected: a version, 0 for no live row, -1 to read only, NULL to replace a row that the caller has locked.
-- Times are in microseconds; a ttl of 0 means for ever.
DECLARE
  held record;
  clock bigint;
  locking boolean := expected > 0;
BEGIN
  wait_ms := set_config('lock_timeout', wait_ms, true);
  applied := true;
  WHILE expected IS NOT NULL LOOP
    IF expected = 0 AND NOT locking THEN
      clock := {now};
      INSERT INTO {table} (record_key, value, version, written_at, expires_at)
        VALUES (k, v, clock, clock, CASE ttl WHEN 0 THEN {never} ELSE clock + ttl END)
        ON CONFLICT DO NOTHING;
      its_version := clock;
      IF FOUND AND {now} - clock < 10000 THEN RETURN; END IF;
      -- It may have waited for a rival that rolled back, so the row is stamped again.
      EXIT WHEN FOUND;
    END IF;
    -- Locking writes to the log, so a replay does without.
    IF locking THEN
      SELECT version, written_at, expires_at, value INTO held FROM {table} WHERE record_key = k FOR UPDATE;
    ELSE
      SELECT version, written_at, expires_at, value INTO held FROM {table} WHERE record_key = k;
    END IF;
    clock := {now};
    its_version := CASE WHEN held.expires_at > clock THEN held.version ELSE 0 END;
    IF its_version <> expected THEN
      applied := false;
      IF its_version > 0 THEN
        its_age := greatest(clock - held.written_at, 0);
        its_value := held.value;
      END IF;
      RETURN;
    END IF;
    EXIT WHEN locking AND FOUND;
    locking := FOUND;
  END LOOP;
  clock := {now};
  UPDATE {table} SET value = v, version = greatest(version + 1, clock), written_at = clock,
      expires_at = CASE ttl WHEN 0 THEN {never} ELSE clock + ttl END
    WHERE record_key = k RETURNING version INTO STRICT its_version;
END $$)";

  sql::TableName table_;
};

}  // namespace idem::detail::postgres
