#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace idem::detail::postgres {

/// The built-in types' fixed object ids.
enum class ElementType : std::uint32_t { bytea = 17, bigint = 20, text = 25 };

inline void append_big_endian(std::string& out, std::uint64_t number, int bytes) {
  while (bytes-- > 0) out.push_back(static_cast<char>(number >> (8 * bytes)));
}

inline void append_element(std::string& out, std::string_view bytes) {
  append_big_endian(out, bytes.size(), 4);
  out.append(bytes);
}

inline void append_element(std::string& out, std::int64_t number) {
  append_big_endian(out, 8, 4);
  append_big_endian(out, static_cast<std::uint64_t>(number), 8);
}

/// One `column` of `rows`, in the binary form of a one-dimensional array.
template <class Rows, class Column = std::identity>
std::string array_of(ElementType type, const Rows& rows, Column column = {}) {
  std::string out;
  // Dimensions, has nulls, element type, length, first index.
  for (const std::uint64_t word :
       std::initializer_list<std::uint64_t>{1, 0, static_cast<std::uint64_t>(type), rows.size(), 1}) {
    append_big_endian(out, word, 4);
  }
  for (const auto& row : rows) append_element(out, std::invoke(column, row));
  return out;
}

}  // namespace idem::detail::postgres
