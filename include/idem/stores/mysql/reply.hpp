#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <idem/stores/mysql/schema.hpp>
#include <idem/stores/mysql/statement.hpp>

namespace idem::detail::mysql {

/// What the put routine answers: whether it wrote, the key's row, and the server's clock.
struct Reply {
  /// `cell(n)` gives the text of the routine's nth column.
  template <std::invocable<std::size_t> Cell>
  static Reply from(const Cell& cell) {
    const auto number = [&](std::size_t n) { return parse_number<std::int64_t>(cell(n)).value_or(0); };
    return {number(0) != 0, {{{}, std::string{cell(4)}, number(1), number(2), number(3)}}, number(5)};
  }

  /// None if the statement gave no rows.
  static std::optional<Reply> of(const sql::Answer& answer) {
    if (!answer.first_row) return std::nullopt;
    const SqlRow::Cells& cells = *answer.first_row;
    return from([&](std::size_t n) { return cells.at(n) ? std::string_view{*cells.at(n)} : ""; });
  }

  PutResult result() && {
    return applied ? PutResult::applied(sql::to_version(row.version))
                   : PutResult::conflict(row.take_entry(now));
  }

  bool applied = false;
  sql::Row row;
  sql::Micros now = 0;
};

}  // namespace idem::detail::mysql
