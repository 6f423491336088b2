#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#ifndef XXH_INLINE_ALL
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#include <idem/core/text.hpp>

namespace idem::detail {

/// XXH3-128 in its canonical, big-endian form.
using Digest = std::array<char, 16>;

inline Digest digest(std::string_view bytes, std::uint64_t seed = 0) noexcept {
  Digest result;
  XXH128_canonicalFromHash(reinterpret_cast<XXH128_canonical_t*>(result.data()),
                           XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed));
  return result;
}

inline std::string hex(const Digest& digest) { return hex(std::string_view{digest.data(), digest.size()}); }

}  // namespace idem::detail
