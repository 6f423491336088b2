#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <fmt/format.h>

#include <idem/core/error.hpp>
#include <idem/core/text.hpp>
#include <idem/core/version.hpp>

namespace idem {

/// Bytes for a BLOB or bytea column, where a string would be taken for text.
struct SqlBytes {
  std::string bytes;
};

/// A value to bind: NULL, a number, a bool, text or SqlBytes.
class SqlValue {
 public:
  using Variant = std::variant<std::nullptr_t, std::int64_t, double, std::string, SqlBytes>;

  // NOLINTBEGIN(*-explicit-constructor)
  SqlValue(std::nullptr_t) noexcept {}
  template <std::integral T>
    requires(!std::same_as<T, char>)
  SqlValue(T number) : value_(static_cast<std::int64_t>(number)) {
    if (number > T{} && std::get<std::int64_t>(value_) < 0) value_ = std::to_string(number);
  }
  template <std::floating_point T>
  SqlValue(T number) noexcept : value_(static_cast<double>(number)) {}
  template <detail::Text T>
  SqlValue(const T& text) : value_(std::string{detail::text_of(text)}) {}
  SqlValue(SqlBytes bytes) noexcept : value_(std::move(bytes)) {}
  // NOLINTEND(*-explicit-constructor)

  [[nodiscard]] const Variant& variant() const noexcept { return value_; }
  [[nodiscard]] bool is_bytes() const noexcept { return std::holds_alternative<SqlBytes>(value_); }

  /// As a server reads it; none for NULL.
  [[nodiscard]] std::optional<std::string> str() const {
    if (const auto* const integer = std::get_if<std::int64_t>(&value_)) return fmt::to_string(*integer);
    if (const auto* const real = std::get_if<double>(&value_)) return fmt::to_string(*real);
    if (const auto* const text = std::get_if<std::string>(&value_)) return *text;
    if (const auto* const blob = std::get_if<SqlBytes>(&value_)) return blob->bytes;
    return std::nullopt;
  }

 private:
  Variant value_;
};

/// A column and its new value.
struct SqlAssignment {
  std::string column;
  SqlValue value;
};

using SqlAssignments = std::vector<SqlAssignment>;

/// Some columns of one row of the application's table.
class SqlRow {
 public:
  using Cells = std::vector<std::optional<std::string>>;

  /// The version column comes last.
  SqlRow(std::vector<std::string> columns, Cells cells)
      : columns_(std::move(columns)), cells_(std::move(cells)) {}

  [[nodiscard]] Version version() const { return Version{get<std::uint64_t>(columns_.back())}; }
  [[nodiscard]] bool is_null(std::string_view column) const { return !cell(column); }

  /// Throws NoValue if the column is NULL, and InvalidArgument if it was not read or does not hold a T.
  template <class T = std::string>
    requires std::same_as<T, std::string> || std::integral<T> || std::floating_point<T>
  [[nodiscard]] T get(std::string_view column) const {
    const std::optional<std::string>& text = cell(column);
    if (!text) throw NoValue(fmt::format("idem: column {} is NULL", column));
    if constexpr (std::same_as<T, std::string>) {
      return *text;
    } else if constexpr (std::same_as<T, bool>) {
      return *text == "t" || (*text != "f" && get<std::int64_t>(column) != 0);
    } else {
      T number{};
      const char* const end = text->data() + text->size();
      const auto [stop, error] = std::from_chars(text->data(), end, number);
      if (error == std::errc{} && stop == end) return number;
      throw InvalidArgument(
          fmt::format("idem: column {} does not hold a number of the type asked for", column));
    }
  }

 private:
  [[nodiscard]] const std::optional<std::string>& cell(std::string_view column) const {
    const auto found = std::ranges::find(columns_, column);
    if (found == columns_.end()) throw InvalidArgument(fmt::format("idem: column {} was not read", column));
    return cells_[static_cast<std::size_t>(found - columns_.begin())];
  }

  std::vector<std::string> columns_;
  Cells cells_;
};

namespace detail::sql {

/// What a statement gave.
struct Answer {
  std::size_t changed = 0;
  std::optional<SqlRow::Cells> first_row{};
};

}  // namespace detail::sql
}  // namespace idem
