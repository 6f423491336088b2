#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <libpq-fe.h>

#include <idem/stores/postgres/schema.hpp>
#include <idem/stores/postgres/wire.hpp>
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
};

struct Finish {
  void operator()(PGconn* connection) const noexcept { PQfinish(connection); }
};

using Handle = std::unique_ptr<PGconn, Finish>;

inline Handle connect(const std::string& url, sql::Instant deadline) {
  // The limit is per host, so half is left for a second one. libpq takes no less than two seconds.
  const auto left = std::chrono::ceil<std::chrono::seconds>((deadline - sql::steady_now()) / 2);
  const std::string timeout = std::to_string(std::max(left, std::chrono::seconds{2}).count());
  // The URL comes last, so that what it says wins.
  const std::array<const char*, 4> names{"connect_timeout", "fallback_application_name", "dbname", nullptr};
  const std::array<const char*, 4> values{timeout.c_str(), "idem", url.c_str(), nullptr};
  Handle handle{PQconnectdbParams(names.data(), values.data(), 1)};
  if (PQstatus(handle.get()) != CONNECTION_OK) {
    throw StoreError(fmt::format("idem: PostgreSQL: {}", trimmed(PQerrorMessage(handle.get()))), Applied::no);
  }
  return handle;
}

/// The statements that would complete the schema. Throws if the table is not this library's.
inline std::vector<std::string> missing_ddl(Wire& wire, const Schema& schema) {
  const Result found =
      wire.run({{"SELECT to_regclass($1), obj_description(to_regclass($1), 'pg_class'), to_regproc($2)",
                 {Parameter::text(schema.table().full()), Parameter::text(schema.function())}}});
  const bool has_table = !found.is_null(0, 0);
  if (has_table) schema.table().check_mark(found.bytes(0, 1));
  std::vector<std::string> missing = schema.ddl();
  if (has_table) missing.erase(missing.begin(), missing.end() - 1);
  // The function outlives a table that is dropped.
  if (!found.is_null(0, 2)) missing.pop_back();
  return missing;
}

inline void create_table(Wire& wire, const Schema& schema) {
  const std::vector<std::string> missing = missing_ddl(wire, schema);
  if (missing.empty()) return;
  std::vector<Query> queries;
  queries.reserve(missing.size());
  for (const std::string& statement : missing) queries.push_back({statement.c_str()});
  try {
    wire.run(queries);
  } catch (const ServerError&) {
    // Of processes that start together, one commits it all and the others fail.
    if (!missing_ddl(wire, schema).empty()) throw;
  }
}

/// False behind a pooler, which makes up a process id, and where a prepared statement would get lost.
inline bool is_direct(Wire& wire, PGconn* connection) {
  return wire.run({{"SELECT pg_backend_pid()"}}).integer(0, 0) == PQbackendPID(connection);
}

}  // namespace idem::detail::postgres
