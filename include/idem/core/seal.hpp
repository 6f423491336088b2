#pragma once

// A stored value ends in a checksum of the rest, its body, so that damage is noticed before it is believed.

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <idem/core/bytes.hpp>
#include <idem/core/hash.hpp>

namespace idem::detail {

inline constexpr std::size_t seal_bytes = 4;

/// The low 32 bits of the body's XXH3-64, little-endian.
IDEM_APART inline std::array<char, seal_bytes> seal_of(std::string_view body) noexcept {
  std::array<char, seal_bytes> seal{};
  put_little_endian<seal_bytes>(seal.data(), XXH3_64bits(body.data(), body.size()));
  return seal;
}

IDEM_APART inline std::string sealed(std::string_view body) {
  std::string value;
  value.reserve(body.size() + seal_bytes);
  value.append(body).append(seal_of(body).data(), seal_bytes);
  return value;
}

/// The body, unless the seal is wrong.
inline std::optional<std::string_view> unsealed(std::string_view value) noexcept {
  if (value.size() < seal_bytes) return std::nullopt;
  const std::string_view body = value.substr(0, value.size() - seal_bytes);
  if (!value.ends_with(std::string_view{seal_of(body).data(), seal_bytes})) return std::nullopt;
  return body;
}

}  // namespace idem::detail
