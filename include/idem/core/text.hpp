#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <fmt/format.h>

namespace idem::detail {

/// `text` without the white space around it.
constexpr std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view space = " \t\r\n";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

/// The number that the whole of `text` spells, if it fits.
template <std::integral T>
std::optional<T> parse_number(std::string_view text, int base = 10) noexcept {
  T number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

/// Two lower-case hexadecimal digits for each byte.
inline std::string hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text(2 * bytes.size(), '0');
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    text[2 * i] = digits[byte / 16];
    text[2 * i + 1] = digits[byte % 16];
  }
  return text;
}

/// Anything that reads as a string.
template <class T>
concept Text = std::convertible_to<const T&, std::string_view> && !std::is_null_pointer_v<T>;

/// The characters of `text`; none for a null pointer. An array need not end in a NUL.
template <Text T>
constexpr std::string_view text_of(const T& text) {
  if constexpr (std::is_bounded_array_v<T>) {
    const std::string_view whole{text, std::extent_v<T>};
    return whole.substr(0, whole.find('\0'));
  } else if constexpr (std::is_pointer_v<T>) {
    return text != nullptr ? text : std::string_view{};
  } else {
    return text;
  }
}

/// The base of the fmt::formatter of each type that has a `to_string` beside it.
struct ToStringFormatter : fmt::formatter<fmt::string_view> {
  template <class T>
    requires requires(const T& value) { to_string(value); }
  auto format(const T& value, fmt::format_context& context) const {
    const auto text = to_string(value);
    return fmt::formatter<fmt::string_view>::format({text.data(), text.size()}, context);
  }
};

}  // namespace idem::detail
