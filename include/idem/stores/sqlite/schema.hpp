#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <idem/stores/sql/database.hpp>
#include <idem/stores/sql/row.hpp>
#include <idem/stores/sql/schema.hpp>

namespace idem::detail::sqlite {

inline sql::TableName table_name(std::string_view name) {
  sql::TableName table{name, '"'};
  if (!table.schema().empty()) throw InvalidArgument("idem: a SQLite store's table name has no schema");
  return table;
}

inline std::vector<std::string> ddl(const sql::TableName& table) {
  // Not WITHOUT ROWID, where comparing a key loads its whole value.
  return {fmt::format(R"(CREATE TABLE {} ( /* {} */
  record_key TEXT NOT NULL PRIMARY KEY,
  version INTEGER NOT NULL,
  written_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  value BLOB NOT NULL
))",
                      table.local(), sql::schema_mark),
          fmt::format("CREATE INDEX {} ON {} (expires_at) WHERE expires_at < {}", table.local("_expiry"),
                      table.local(), sql::never)};
}

/// What all connections of one store share: the file, and the SQL for its table.
struct Settings {
  Settings(const std::filesystem::path& file, const SqlOptions& options)
      : table(table_name(options.table)), on_connect(options.on_connect) {
    if (file.empty() || file == ":memory:") {
      throw InvalidArgument("idem: SqliteStore needs a file; for records in memory, use MemoryStore");
    }
    const auto text = file.u8string();
    path.assign(text.begin(), text.end());
  }

  std::string path;
  /// A URI of the file that the first connection opened; empty until then.
  std::string pinned;
  sql::TableName table;
  std::string on_connect;

  std::string select =
      on_table("SELECT record_key, value, version, written_at, expires_at FROM {0} WHERE record_key = ?");
  std::string insert = on_table(
      "INSERT INTO {0} (record_key, value, version, written_at, expires_at) VALUES (?1, ?2, ?3, ?4, ?5) ");
  std::string create = insert + "ON CONFLICT (record_key) DO NOTHING";
  std::string upsert =
      insert +
      "ON CONFLICT (record_key) DO UPDATE SET value = ?2, version = ?3, written_at = ?4, expires_at = ?5";
  std::string update_keeping_expiry = on_table(
      "UPDATE {0} SET value = ?2, version = ?3, written_at = ?4 "
      "WHERE record_key = ?1 AND expires_at BETWEEN ?5 AND ?5 + ?6");
  std::string page = on_table(
      "SELECT record_key, CASE WHEN length(value) <= ?3 THEN value END, version, written_at, expires_at FROM "
      "{0} "
      "WHERE record_key >= ?1 AND record_key < ?2 ORDER BY record_key LIMIT ?4");
  std::string purge = on_table(
      "DELETE FROM {0} WHERE rowid IN (SELECT rowid FROM {0} WHERE expires_at < {1} AND expires_at < ? LIMIT "
      "?)");
  std::string take_write_lock = on_table("DELETE FROM {0} WHERE 0");

 private:
  [[nodiscard]] std::string on_table(std::string_view text) const {
    return fmt::format(fmt::runtime(text), "main." + table.local(), sql::never);
  }
};

}  // namespace idem::detail::sqlite
