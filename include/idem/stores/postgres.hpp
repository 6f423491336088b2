#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <libpq-fe.h>

#include <idem/stores/postgres/connection.hpp>
#include <idem/stores/postgres/table.hpp>
#include <idem/stores/sql/options.hpp>
#include <idem/stores/sql/store.hpp>

namespace idem {

/// Records in a PostgreSQL table, also through PgBouncer's transaction mode. Copies share the connections.
class PostgresStore final
    : public detail::sql::BasicStore<detail::sql::ServerSource<detail::postgres::Connection>> {
 public:
  /// `url` is any libpq connection string. The first call connects, and creates the table if it is missing.
  explicit PostgresStore(std::string_view url, const SqlOptions& options = {})
      : BasicStore(std::make_shared<detail::sql::ServerSource<detail::postgres::Connection>>(url, options)) {}

  /// The statements that create the table and its functions, for a migration tool.
  [[nodiscard]] static std::vector<std::string> ddl(std::string_view table = default_table) {
    return detail::postgres::Schema{table}.ddl();
  }
};

}  // namespace idem
