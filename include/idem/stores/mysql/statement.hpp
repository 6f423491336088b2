#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <mysql.h>

#include <idem/stores/mysql/wire.hpp>
#include <idem/stores/sql/value.hpp>

namespace idem::detail::mysql {

/// A statement's view of `bytes`.
inline MYSQL_BIND binding(std::string_view bytes, enum_field_types type = MYSQL_TYPE_BLOB) noexcept {
  MYSQL_BIND bound{};
  bound.buffer_type = type;
  bound.buffer = const_cast<char*>(bytes.data() != nullptr ? bytes.data() : "");
  bound.buffer_length = static_cast<unsigned long>(bytes.size());
  return bound;
}

inline MYSQL_BIND binding(const std::int64_t& number) noexcept {
  return binding({reinterpret_cast<const char*>(&number), sizeof number}, MYSQL_TYPE_LONGLONG);
}

/// A prepared statement. Its results come as text.
class Statement {
 public:
  Statement(Wire& wire, std::string_view text) : statement_(mysql_stmt_init(wire.native())) {
    if (!statement_) throw std::bad_alloc{};
    const auto limit = wire.time_limit();
    check(wire, mysql_stmt_prepare(get(), text.data(), static_cast<unsigned long>(text.size())));
  }

  sql::Answer run(Wire& wire, std::span<MYSQL_BIND> values) {
    const auto limit = wire.time_limit();
    check(wire, mysql_stmt_bind_param(get(), values.data()));
    check(wire, mysql_stmt_execute(get()));
    if (mysql_field_count(wire.native()) == 0)
      return {static_cast<std::size_t>(mysql_stmt_affected_rows(get()))};
    check(wire, mysql_stmt_store_result(get()));
    sql::Answer answer{0, first_row(wire)};
    while (mysql_stmt_more_results(get()) != 0) check(wire, mysql_stmt_next_result(get()));
    return answer;
  }

  /// Runs once for each of `rows` rows, in one round trip. Each of `columns` binds an array. MariaDB only.
  void run_for_each(Wire& wire, std::size_t rows, std::span<MYSQL_BIND> columns) {
    const auto count = static_cast<unsigned>(rows);
    check(wire, mysql_stmt_attr_set(get(), STMT_ATTR_ARRAY_SIZE, &count));
    run(wire, columns);
  }

 private:
  struct Close {
    void operator()(MYSQL_STMT* statement) const noexcept { mysql_stmt_close(statement); }
  };

  [[nodiscard]] MYSQL_STMT* get() const noexcept { return statement_.get(); }

  void check(Wire& wire, int failed) const {
    if (failed != 0) wire.fail(mysql_stmt_errno(get()), mysql_stmt_error(get()));
  }

  std::optional<SqlRow::Cells> first_row(Wire& wire) {
    struct Column {
      // The driver rounds a real to fit the buffer, where it reports the length of anything else.
      std::string text = std::string(512, '\0');
      unsigned long length = 0;
      my_bool is_null = 0;
    };
    std::vector<Column> columns(mysql_stmt_field_count(get()));
    std::vector<MYSQL_BIND> bindings;
    for (Column& column : columns) {
      bindings.push_back(binding(column.text, MYSQL_TYPE_STRING));
      bindings.back().length = &column.length;
      bindings.back().is_null = &column.is_null;
    }
    check(wire, mysql_stmt_bind_result(get(), bindings.data()));
    const int fetched = mysql_stmt_fetch(get());
    if (fetched == MYSQL_NO_DATA) return std::nullopt;
    if (fetched != MYSQL_DATA_TRUNCATED) check(wire, fetched);

    SqlRow::Cells cells;
    for (auto& [text, length, is_null] : columns) {
      const bool cut_short = is_null == 0 && length > text.size();
      text.resize(length);
      MYSQL_BIND whole = binding(text, MYSQL_TYPE_STRING);
      if (cut_short)
        check(wire, mysql_stmt_fetch_column(get(), &whole, static_cast<unsigned>(cells.size()), 0));
      cells.push_back(is_null != 0 ? std::nullopt : std::optional{std::move(text)});
    }
    // The driver would otherwise keep the rows, however large, until the next run.
    mysql_stmt_free_result(get());
    return cells;
  }

  std::unique_ptr<MYSQL_STMT, Close> statement_;
};

}  // namespace idem::detail::mysql
