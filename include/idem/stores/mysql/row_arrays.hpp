#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <idem/stores/mysql/statement.hpp>
#include <idem/stores/sql/row.hpp>

namespace idem::detail::mysql {

/// Whether the server takes many rows of values for one prepared statement, as MariaDB does.
inline bool takes_arrays(MYSQL* connection) noexcept {
  unsigned long abilities = 0;
  mariadb_get_infov(connection, MARIADB_CONNECTION_EXTENDED_SERVER_CAPABILITIES, &abilities);
  return (abilities & (MARIADB_CLIENT_STMT_BULK_OPERATIONS >> 32)) != 0;
}

/// Rows as an array for each column, which the server need not parse. It views their keys and values.
class RowArrays {
 public:
  explicit RowArrays(std::span<const sql::NewRow> rows) {
    for (const sql::NewRow& row : rows) {
      keys_.add(row.key);
      values_.add(row.value);
      versions_.push_back(row.version);
      written_.push_back(row.written_at);
      expiries_.push_back(row.expires_at);
    }
  }

  /// There must be a row.
  std::array<MYSQL_BIND, 5> bindings() noexcept {
    return {keys_.bound(), values_.bound(), binding(versions_.front()), binding(written_.front()),
            binding(expiries_.front())};
  }

 private:
  struct Bytes {
    void add(std::string_view bytes) {
      starts.push_back(bytes.data());
      lengths.push_back(static_cast<unsigned long>(bytes.size()));
    }

    MYSQL_BIND bound() noexcept {
      MYSQL_BIND array = binding(std::string_view{});
      array.buffer = static_cast<void*>(starts.data());
      array.length = lengths.data();
      return array;
    }

    std::vector<const char*> starts;
    std::vector<unsigned long> lengths;
  };

  Bytes keys_;
  Bytes values_;
  std::vector<std::int64_t> versions_;
  std::vector<std::int64_t> written_;
  std::vector<std::int64_t> expiries_;
};

}  // namespace idem::detail::mysql
