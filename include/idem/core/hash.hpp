#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <xxhash.h>
// Before 0.8.2, xxHash forces inlining that g++ -Og cannot do.
#if XXH_VERSION_NUMBER < 802 && !defined(XXH_NO_INLINE_HINTS)
#define XXH_NO_INLINE_HINTS 1
#endif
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
