#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include <idem/core/time.hpp>

namespace idem {

/// Where a SQL store keeps its records unless told otherwise.
inline constexpr std::string_view default_table = "idem_records";

/// Settings of a SqliteStore, PostgresStore or MysqlStore.
struct SqlOptions {
  /// Up to 48 lower-case letters, digits and underscores. PostgreSQL and MySQL also take "schema.table".
  std::string table{default_table};
  /// Further calls queue. Lease renewals, and calls from inside a transaction's handler, do not count.
  std::size_t max_connections = 16;
  /// The longest that one call to the database may take, with queueing and connecting.
  Duration timeout = std::chrono::seconds{10};
  /// How long a write waits for an open transaction that holds its key. At most half of `timeout` is used.
  Duration lock_wait = std::chrono::seconds{2};
  /// A statement to run on each new connection, such as "PRAGMA foreign_keys = ON".
  std::string on_connect{};
};

}  // namespace idem
