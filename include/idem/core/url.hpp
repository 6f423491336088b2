#pragma once

// The pieces from which the stores read their URLs.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include <idem/core/text.hpp>

namespace idem::detail {

/// Takes from `text` all up to the first `separator`, and drops the separator.
inline std::string_view take_until(std::string_view& text, std::string_view separator) noexcept {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + separator.size()));
  return head;
}

/// None if a '%' is not followed by two hexadecimal digits.
inline std::optional<std::string> percent_decoded(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; (at = text.find('%')) != std::string_view::npos; text.remove_prefix(at + 3)) {
    const auto byte = parse_number<unsigned char>(text.substr(at + 1, 2), 16);
    if (!byte || at + 3 > text.size()) return std::nullopt;
    plain.append(text.substr(0, at)).push_back(static_cast<char>(*byte));
  }
  return plain.append(text);
}

}  // namespace idem::detail
