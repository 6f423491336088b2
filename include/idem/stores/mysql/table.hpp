#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <mysql.h>

#include <idem/stores/mysql/connection.hpp>
#include <idem/stores/sql/table.hpp>

template <>
struct idem::detail::sql::TableDriver<MYSQL*> {
  static constexpr char quote = '`';
  /// Under REPEATABLE READ, a plain read would go on showing the version that has just conflicted.
  static constexpr std::string_view past_snapshot = " FOR UPDATE";

  static std::string placeholder(std::size_t /*position*/) { return "?"; }
  static bool in_transaction(MYSQL* connection) { return mysql::Connection::in_transaction(connection); }

  static Answer run(MYSQL* connection, const std::string& text, std::span<const SqlValue> values) {
    mysql::Wire wire{connection, mysql::in_transaction(connection) ? Owner::application : Owner::store,
                     Instant::max()};
    return run(wire, text, values);
  }

  static Answer lock(MYSQL* connection, const std::string& /*table*/, const std::string& select,
                     const SqlValue& key, const Patience& patience) {
    mysql::Scope scope{connection, Owner::application, patience.deadline};
    scope.open();
    scope.limit_lock_wait(patience);
    Answer answer = scope.guard([&] { return run(scope.wire(), select + " FOR UPDATE", {&key, 1}); });
    scope.close();
    return answer;
  }

 private:
  /// Values go as strings. Given a number, the server would compare a text key as a number too, and find
  /// "7up" for 7.
  static Answer run(mysql::Wire& wire, const std::string& text, std::span<const SqlValue> values) {
    SqlRow::Cells spelled(values.size());
    std::vector<MYSQL_BIND> bindings;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& value = spelled[i] = values[i].str();
      bindings.push_back(
          value ? mysql::binding(*value, values[i].is_bytes() ? MYSQL_TYPE_BLOB : MYSQL_TYPE_STRING)
                : mysql::binding({}, MYSQL_TYPE_NULL));
    }
    return mysql::Statement{wire, text}.run(wire, bindings);
  }
};
