#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include <sqlite3.h>

#include <idem/stores/sql/table.hpp>
#include <idem/stores/sqlite/connection.hpp>

template <>
struct idem::detail::sql::TableDriver<sqlite3*> {
  /// In double quotes, a misspelt column would be taken for a string.
  static constexpr char quote = '`';
  static constexpr std::string_view past_snapshot{};

  static std::string placeholder(std::size_t /*position*/) { return "?"; }
  static bool in_transaction(sqlite3* db) noexcept { return sqlite::Connection::in_transaction(db); }

  static Answer run(sqlite3* db, const std::string& text, std::span<const SqlValue> values) {
    const sqlite::Statement statement{db, text};
    sqlite::Cursor cursor = statement.with();
    const auto bind = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, SqlBytes>) {
        cursor.bind(sqlite::Bytes{value.bytes});
      } else {
        cursor.bind(value);
      }
    };
    for (const SqlValue& value : values) std::visit(bind, value.variant());
    if (!cursor.next()) return {static_cast<std::size_t>(sqlite3_changes(db))};
    SqlRow::Cells cells(static_cast<std::size_t>(cursor.columns()));
    for (int column = 0; auto& cell : cells) {
      // SQLite's own text for a real drops its last digits.
      const int type = cursor.type(column);
      if (type != SQLITE_NULL)
        cell = type == SQLITE_FLOAT ? fmt::to_string(cursor.real(column)) : cursor.bytes(column);
      ++column;
    }
    return {0, std::move(cells)};
  }

  /// SQLite's only lock is that of the whole database.
  static Answer lock(sqlite3* db, const std::string& table, const std::string& query, const SqlValue& key,
                     const Patience& patience) {
    sqlite::take_write_lock(db, fmt::format("DELETE FROM {} WHERE 0", table),
                            steady_now() + patience.lock_wait);
    return run(db, query, {&key, 1});
  }
};
