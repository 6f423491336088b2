#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include <idem/core/codec.hpp>
#include <idem/core/hash.hpp>
#include <idem/core/text.hpp>

namespace idem {

/// A digest of a request's content, which catches a key that is reused for another request.
class Fingerprint {
 public:
  /// No fingerprint. It matches only another request that has none.
  Fingerprint() = default;
  explicit Fingerprint(const detail::Digest& digest) noexcept : digest_(digest) {}

  /// Sixteen bytes, or none.
  [[nodiscard]] std::string_view bytes() const noexcept {
    return digest_ ? std::string_view{digest_->data(), digest_->size()} : std::string_view{};
  }

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;

 private:
  std::optional<detail::Digest> digest_;
};

/// A string or any Codable value.
template <class T>
concept Fingerprintable = Codable<T> || detail::Text<T>;

namespace detail {

template <Fingerprintable T>
Digest digest_of(const T& part) {
  if constexpr (Codable<T>) {
    return digest(Codec<T>::encode(part));
  } else {
    return digest(text_of(part));
  }
}

}  // namespace detail

/// The fingerprint of these values, in this order. Bytes cannot shift from one value to the next.
template <Fingerprintable First, Fingerprintable... Rest>
[[nodiscard]] Fingerprint fingerprint(const First& first, const Rest&... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return Fingerprint{detail::digest_of(first)};
  } else {
    const std::array<detail::Digest, 1 + sizeof...(Rest)> digests{detail::digest_of(first),
                                                                  detail::digest_of(rest)...};
    return Fingerprint{
        detail::digest({reinterpret_cast<const char*>(digests.data()), sizeof digests}, digests.size())};
  }
}

/// What fmt prints: 32 hexadecimal digits, or nothing.
inline std::string to_string(const Fingerprint& fingerprint) { return detail::hex(fingerprint.bytes()); }

}  // namespace idem

template <>
struct fmt::formatter<idem::Fingerprint> : idem::detail::ToStringFormatter {};
