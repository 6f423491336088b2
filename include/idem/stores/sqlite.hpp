#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <sqlite3.h>

#include <idem/stores/sql/options.hpp>
#include <idem/stores/sql/store.hpp>
#include <idem/stores/sqlite/source.hpp>
#include <idem/stores/sqlite/table.hpp>

namespace idem {

/// Records in a SQLite file, shared by the processes of one host. Every write is synced to disk before it
/// returns; threads share their commits. Copies share the connections.
class SqliteStore final : public detail::sql::BasicStore<detail::sqlite::FileSource> {
 public:
  /// Opens or creates `file`, switches it to WAL mode, and creates the table if it is missing.
  explicit SqliteStore(const std::filesystem::path& file, const SqlOptions& options = {})
      : BasicStore(std::make_shared<detail::sqlite::FileSource>(file, options)) {}

  /// The statements that create the table, for a migration tool.
  [[nodiscard]] static std::vector<std::string> ddl(std::string_view table = default_table) {
    return detail::sqlite::ddl(detail::sqlite::table_name(table));
  }
};

}  // namespace idem
