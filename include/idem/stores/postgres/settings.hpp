#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include <libpq-fe.h>

#include <idem/stores/postgres/schema.hpp>
#include <idem/stores/sql/options.hpp>
#include <idem/stores/sql/url.hpp>

namespace idem::detail::postgres {

/// libpq's own complaint is not passed on, because it quotes the URL.
inline std::string checked_url(std::string_view text) {
  std::string url{trimmed(text)};
  if (const auto scheme = url.find("://"); scheme != std::string::npos && scheme < url.find('=')) {
    sql::check_login_is_escaped(std::string_view{url}.substr(scheme + 3));
  }
  PQconninfoOption* const parsed = url.empty() ? nullptr : PQconninfoParse(url.c_str(), nullptr);
  if (parsed == nullptr) {
    throw InvalidArgument(
        "idem: a PostgreSQL URL reads postgresql://user:password@host:port/database?name=value, with "
        "parameters "
        "that libpq knows and '%' written as %25");
  }
  PQconninfoFree(parsed);
  return url;
}

/// What all connections of one store share.
struct Settings {
  Settings(std::string_view text, const SqlOptions& options)
      : url(checked_url(text)), on_connect(options.on_connect), schema(options.table) {}

  std::string url;
  std::string on_connect;
  Schema schema;
  std::string put = schema.fill("SELECT * FROM {put}($1, $2, $3, $4, $5)");
  /// These two read a row for less than the function costs, under the settings that it has. The last column
  /// is false if another transaction may be changing the row; one that has upserted it stays in its xmax.
  std::string limit_read =
      "SELECT WHERE set_config('lock_timeout', $1, true) || set_config('enable_seqscan', 'off', true) = ''";
  std::string read = schema.fill(
      "SELECT record_key, value, version, written_at, expires_at, {now}, xmax IN ('0', xmin) "
      "FROM {table} WHERE record_key = $1");
  /// These two claim a key that has no row, for less than the function costs. They are apart because a
  /// statement waits for its table's lock before it runs. Without a new row, the lock timeout stays changed.
  std::string limit_lock_wait =
      "SELECT WHERE set_config('idem.usual_lock_timeout', current_setting('lock_timeout'), true) "
      "|| set_config('lock_timeout', $1, true) = ''";
  std::string claim_new = schema.fill(
      "INSERT INTO {table} (record_key, value, version, written_at, expires_at) "
      "SELECT $1, $2, clock, clock, coalesce(clock + $3, {never}) "
      "FROM (SELECT {now} AS clock) AS stamp ON CONFLICT DO NOTHING "
      "RETURNING version, set_config('lock_timeout', current_setting('idem.usual_lock_timeout'), true)");
  /// Replaces a claim, whose row is locked. With its expiry unchanged, the row needs no new index entries. A
  /// plain UPDATE that was planned on a small table would go on scanning it as it grew. If the claim is gone,
  /// the cast fails, so that the COMMIT behind it does not run; `format` keeps the planner from trying it.
  std::string finish = schema.fill(
      "INSERT INTO {table} AS claim (record_key, value, version, written_at, expires_at) "
      "VALUES ($1, $2, 0, {now}, 0) "
      "ON CONFLICT (record_key) DO UPDATE SET value = excluded.value, "
      "version = greatest(claim.version + 1, excluded.written_at), written_at = excluded.written_at, "
      "expires_at = CASE WHEN claim.expires_at - excluded.written_at BETWEEN $3 AND $4 "
      "THEN claim.expires_at ELSE coalesce(excluded.written_at + $3, {never}) END "
      "RETURNING CASE version WHEN 0 THEN format('the handler removed or hid the claim')::int END");
  mutable std::atomic<bool> tried_insert_function{false};
};

}  // namespace idem::detail::postgres
