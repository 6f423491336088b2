#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <mysql.h>

#include <idem/stores/mysql/connection.hpp>
#include <idem/stores/mysql/table.hpp>
#include <idem/stores/sql/options.hpp>
#include <idem/stores/sql/store.hpp>

namespace idem {

/// Records in a MySQL or MariaDB table. Copies share the connections.
class MysqlStore final
    : public detail::sql::BasicStore<detail::sql::ServerSource<detail::mysql::Connection>> {
 public:
  /// `url` reads mysql://user:password@host:port/database. The first call connects, and creates the table if
  /// it is missing.
  explicit MysqlStore(std::string_view url, const SqlOptions& options = {})
      : BasicStore(std::make_shared<detail::sql::ServerSource<detail::mysql::Connection>>(url, options)) {}

  /// The statements that create the table and its routines, for a migration tool.
  [[nodiscard]] static std::vector<std::string> ddl(std::string_view table = default_table) {
    return detail::mysql::Schema{table}.ddl();
  }
};

}  // namespace idem
