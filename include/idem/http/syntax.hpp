#pragma once

// The pieces of RFC 9110's field syntax that the key, the media type and multipart bodies share.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <idem/core/text.hpp>
#include <idem/core/url.hpp>

namespace idem::http::detail {

using idem::detail::percent_decoded, idem::detail::take_until, idem::detail::trimmed;

/// Unlike std::tolower, this does not depend on the locale.
constexpr char lower(char byte) noexcept {
  return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte - 'A' + 'a') : byte;
}

inline std::string lowered(std::string_view text) {
  std::string copy{text};
  for (char& byte : copy) byte = lower(byte);
  return copy;
}

constexpr bool same_name(std::string_view a, std::string_view b) noexcept {
  return a.size() == b.size() &&
         std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) { return lower(x) == lower(y); });
}

constexpr bool printable(std::string_view text) noexcept {
  return std::all_of(text.begin(), text.end(), [](char byte) { return byte >= ' ' && byte <= '~'; });
}

/// Removes and returns the first `size` bytes of `text`, and drops the `gap` bytes after them.
constexpr std::string_view take(std::string_view& text, std::size_t size, std::size_t gap) noexcept {
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(std::min(text.size(), taken.size() + gap));
  return taken;
}

/// The place of the quote that closes the one at `open`, or the end of `text`.
constexpr std::size_t closing_quote(std::string_view text, std::size_t open) noexcept {
  std::size_t i = open + 1;
  while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2U : 1U;
  return std::min(i, text.size());
}

/// Removes and returns, trimmed, the first item of a list. A separator between quotes is text.
constexpr std::string_view take_item(std::string_view& list, char separator) noexcept {
  std::size_t i = 0;
  for (; i < list.size() && list[i] != separator; ++i) {
    if (list[i] == '"') i = closing_quote(list, i);
  }
  return trimmed(take(list, i, 1));
}

struct Parameter {
  std::string_view name;
  /// Without its quotes. Backslashes stay, since browsers send them bare in file names.
  std::string_view value;
};

/// A value such as `text/plain; charset="utf-8"`.
struct Parameterized {
  /// Removes and returns the value of the first parameter of this name; empty if there is none.
  std::string_view take(std::string_view name) {
    const auto found = std::find_if(parameters.begin(), parameters.end(), [&](const Parameter& parameter) {
      return same_name(parameter.name, name) && !parameter.value.empty();
    });
    if (found == parameters.end()) return {};
    const std::string_view taken = found->value;
    parameters.erase(found);
    return taken;
  }

  std::string_view value;
  std::vector<Parameter> parameters{};
};

/// Reads a Content-Type or a Content-Disposition. None if it is malformed.
inline std::optional<Parameterized> parse_parameterized(std::string_view text) {
  Parameterized parsed{take_item(text, ';')};
  while (!text.empty()) {
    std::string_view item = take_item(text, ';');
    if (item.empty()) continue;
    if (item.find('=') == std::string_view::npos) return std::nullopt;
    const std::string_view name = trimmed(take_until(item, "="));
    std::string_view value = trimmed(item);
    if (value.starts_with('"')) {
      if (closing_quote(value, 0) != value.size() - 1) return std::nullopt;
      value = value.substr(1, value.size() - 2);
    }
    parsed.parameters.push_back({name, value});
  }
  return parsed;
}

}  // namespace idem::http::detail
