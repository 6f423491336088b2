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

/// None if a '%' is not followed by two hexadecimal digits. Forms take a `plus` for a space.
inline std::optional<std::string> percent_decoded(std::string_view text, char plus = '+') {
  std::string plain{text};
  std::size_t size = 0;
  for (std::size_t i = 0; i < text.size(); ++i, ++size) {
    plain[size] = text[i] == '+' ? plus : text[i];
    if (text[i] != '%') continue;
    const auto byte = parse_number<unsigned char>(text.substr(i + 1, 2), 16);
    i += 2;
    if (!byte || i >= text.size()) return std::nullopt;
    plain[size] = static_cast<char>(*byte);
  }
  plain.resize(size);
  return plain;
}

}  // namespace idem::detail
