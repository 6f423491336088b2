#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <idem/core/error.hpp>

namespace idem::detail::sql {

/// The comment that marks a table as this library's, with the version of its layout.
inline constexpr std::string_view schema_mark = "idem schema 1";

/// `identifier` between `quote`s, with any inside it doubled.
inline std::string quote_name(std::string_view identifier, char quote) {
  std::string text{quote};
  for (const char letter : identifier) text.append(letter == quote ? 2 : 1, letter);
  return text + quote;
}

/// The name of a store's table. It is plain enough to stand in a string literal or a routine's body.
class TableName {
 public:
  TableName(std::string_view name, char quote) : quote_(quote) {
    if (const auto dot = name.find('.'); dot != std::string_view::npos) {
      schema_ = checked(name.substr(0, dot));
      name.remove_prefix(dot + 1);
    }
    table_ = checked(name);
  }

  /// Empty for the connection's default.
  [[nodiscard]] const std::string& schema() const noexcept { return schema_; }
  [[nodiscard]] const std::string& table() const noexcept { return table_; }

  /// The table, or with a suffix one of its companions, as SQL without the schema.
  [[nodiscard]] std::string local(std::string_view suffix = {}) const {
    return quote_name(table_ + std::string{suffix}, quote_);
  }
  /// The same with the schema.
  [[nodiscard]] std::string full(std::string_view suffix = {}) const {
    return schema_.empty() ? local(suffix) : quote_name(schema_, quote_) + '.' + local(suffix);
  }

  /// Throws unless `description`, the existing table's comment or definition, carries `schema_mark`.
  void check_mark(std::string_view description) const {
    const auto at = description.find(schema_mark);
    if (at != std::string_view::npos) {
      const std::string_view rest = description.substr(at + schema_mark.size());
      if (rest.empty() || rest.front() == ' ') return;
    }
    throw StoreError(fmt::format("idem: table {} lacks the comment '{}': it is another program's, or a newer "
                                 "release made it",
                                 full(), schema_mark),
                     Applied::no);
  }

 private:
  static std::string_view checked(std::string_view part) {
    // PostgreSQL silently cuts names at 63 bytes, and the companions' suffixes need room.
    constexpr std::size_t longest = 48;
    if (part.empty() || part.size() > longest ||
        part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string_view::npos) {
      throw InvalidArgument(
          "idem: a store's table name has 1 to 48 lower-case letters, digits and underscores");
    }
    return part;
  }

  std::string schema_;
  std::string table_;
  char quote_;
};

}  // namespace idem::detail::sql
