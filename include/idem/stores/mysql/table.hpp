#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <mysql.h>

#include <idem/stores/mysql/connection.hpp>
#include <idem/stores/sql/table.hpp>

namespace idem::detail::mysql {

/// A prepared statement whose values and results are all strings. Given a number, the server would compare
/// a text key as a number too, and find "7up" for 7.
class Statement {
 public:
  Statement(MYSQL* connection, const std::string& text)
      : wire_(connection, in_transaction(connection) ? sql::Owner::application : sql::Owner::store,
              sql::Instant::max()),
        statement_(mysql_stmt_init(connection)) {
    if (!statement_) throw std::bad_alloc{};
    check(mysql_stmt_prepare(get(), text.data(), static_cast<unsigned long>(text.size())));
  }

  sql::Answer run(std::span<const SqlValue> values) {
    SqlRow::Cells spelled(values.size());
    std::vector<MYSQL_BIND> bindings(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      auto& text = spelled[i] = values[i].str();
      bindings[i].buffer_type = MYSQL_TYPE_NULL;
      if (text) bindings[i] = binding(*text, values[i].is_bytes() ? MYSQL_TYPE_BLOB : MYSQL_TYPE_STRING);
    }
    check(mysql_stmt_bind_param(get(), bindings.data()));
    check(mysql_stmt_execute(get()));
    if (mysql_stmt_field_count(get()) == 0)
      return {static_cast<std::size_t>(mysql_stmt_affected_rows(get()))};
    check(mysql_stmt_store_result(get()));
    return {0, first_row()};
  }

 private:
  struct Close {
    void operator()(MYSQL_STMT* statement) const noexcept { mysql_stmt_close(statement); }
  };

  [[nodiscard]] MYSQL_STMT* get() const noexcept { return statement_.get(); }

  void check(int failed) {
    if (failed != 0) wire_.fail(mysql_stmt_errno(get()), mysql_stmt_error(get()));
  }

  static MYSQL_BIND binding(std::string& buffer, enum_field_types type = MYSQL_TYPE_STRING) noexcept {
    MYSQL_BIND binding{};
    binding.buffer_type = type;
    binding.buffer = buffer.data();
    binding.buffer_length = static_cast<unsigned long>(buffer.size());
    return binding;
  }

  std::optional<SqlRow::Cells> first_row() {
    struct Column {
      // The driver rounds a real to fit the buffer, where it reports the length of anything else.
      std::string text = std::string(512, '\0');
      unsigned long length = 0;
      my_bool is_null = 0;
    };
    std::vector<Column> columns(mysql_stmt_field_count(get()));
    std::vector<MYSQL_BIND> bindings;
    for (Column& column : columns) {
      bindings.push_back(binding(column.text));
      bindings.back().length = &column.length;
      bindings.back().is_null = &column.is_null;
    }
    check(mysql_stmt_bind_result(get(), bindings.data()));
    const int fetched = mysql_stmt_fetch(get());
    if (fetched == MYSQL_NO_DATA) return std::nullopt;
    if (fetched != MYSQL_DATA_TRUNCATED) check(fetched);

    SqlRow::Cells cells;
    for (auto& [text, length, is_null] : columns) {
      const bool cut_short = is_null == 0 && length > text.size();
      text.resize(length);
      MYSQL_BIND whole = binding(text);
      if (cut_short) check(mysql_stmt_fetch_column(get(), &whole, static_cast<unsigned>(cells.size()), 0));
      cells.push_back(is_null != 0 ? std::nullopt : std::optional{std::move(text)});
    }
    return cells;
  }

  Wire wire_;
  std::unique_ptr<MYSQL_STMT, Close> statement_;
};

}  // namespace idem::detail::mysql

template <>
struct idem::detail::sql::TableDriver<MYSQL*> {
  static constexpr char quote = '`';
  /// Under REPEATABLE READ, a plain read would go on showing the version that has just conflicted.
  static constexpr std::string_view past_snapshot = " FOR UPDATE";

  static std::string placeholder(std::size_t /*position*/) { return "?"; }
  static bool in_transaction(MYSQL* connection) { return mysql::Connection::in_transaction(connection); }

  static Answer run(MYSQL* connection, const std::string& text, std::span<const SqlValue> values) {
    return mysql::Statement{connection, text}.run(values);
  }

  static Answer lock(MYSQL* connection, const std::string& /*table*/, const std::string& select,
                     const SqlValue& key, const Patience& patience) {
    mysql::Scope scope{connection, Owner::application, patience.deadline};
    scope.open();
    scope.limit_lock_wait(patience);
    Answer answer = scope.guard([&] {
      const mysql::TimeLimit limit{connection, patience.deadline};
      return run(connection, select + " FOR UPDATE", {&key, 1});
    });
    scope.close();
    return answer;
  }
};
