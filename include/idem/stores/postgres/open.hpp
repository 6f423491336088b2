#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include <libpq-fe.h>

#include <idem/stores/postgres/settings.hpp>
#include <idem/stores/postgres/wire.hpp>

namespace idem::detail::postgres {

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

/// The statements that would complete the schema. Throws if the table is not this library's, or the function
/// not this table's.
inline std::vector<std::string> missing_ddl(Wire& wire, const Schema& schema) {
  const Result found =
      wire.run({{"SELECT to_regclass($1), obj_description(to_regclass($1), 'pg_class'), to_regproc($2), "
                 "(SELECT nullif(to_regclass(substring(prosrc from 'INSERT INTO ([^ ]+)')), "
                 "to_regclass($1))::text FROM pg_proc WHERE oid = to_regproc($2))",
                 {Parameter::text(schema.table().full()), Parameter::text(schema.function())}}});
  const bool has_table = !found.is_null(0, 0);
  if (has_table) schema.table().check_mark(found.bytes(0, 1));
  // The function names its table as its creator did, and the search_path decides what such names mean.
  if (!found.is_null(0, 3)) {
    throw StoreError(
        fmt::format("idem: with this search_path, {} would write to another table than {}: create "
                    "it anew from PostgresStore::ddl(), with the schema in the table's name",
                    schema.function(), schema.table().full()),
        Applied::no);
  }
  std::vector<std::string> missing = schema.needed_ddl();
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

/// Whether this user can call the function that inserts a batch. A store tries once to create it.
inline bool provide_insert_function(Wire& wire, const Settings& settings) {
  const Result allowed = wire.run({{"SELECT has_function_privilege(to_regproc($1), 'EXECUTE')",
                                    {Parameter::text(settings.schema.insert_function())}}});
  if (!allowed.is_null(0, 0)) return allowed.integer(0, 0) != 0;
  if (settings.tried_insert_function.exchange(true)) return false;
  try {
    // Another process's migration may have created it, and be a long way from its commit.
    wire.run({{"SELECT set_config('lock_timeout', '100ms', true)"},
              {settings.schema.insert_function_ddl().c_str()}});
    return true;
  } catch (const sql::ConnectionLost&) {
    throw;
  } catch (const StoreError&) {
    return false;
  }
}

/// False behind a pooler, which makes up a process id, and where a prepared statement would get lost.
inline bool is_direct(Wire& wire, PGconn* connection) {
  return wire.run({{"SELECT pg_backend_pid()"}}).integer(0, 0) == PQbackendPID(connection);
}

}  // namespace idem::detail::postgres
