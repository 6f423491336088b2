#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <idem/core/bytes.hpp>
#include <idem/core/hints.hpp>
#include <idem/store/in_place.hpp>
#include <idem/stores/memory/pool.hpp>

namespace idem::detail::memory {

/// One entry in one allocation: this header, then the key, then the value.
struct Node {
  /// The key starts in what would be the header's padding.
  static constexpr std::size_t header_bytes() noexcept { return offsetof(Node, bare) + sizeof(bool); }

  static constexpr std::size_t footprint(std::size_t key_bytes, std::size_t value_bytes) noexcept {
    return (header_bytes() + key_bytes + value_bytes + Pool::granule - 1) / Pool::granule * Pool::granule;
  }

  [[nodiscard]] std::size_t footprint() const noexcept { return footprint(key_size, value_size); }
  [[nodiscard]] char* bytes() noexcept { return reinterpret_cast<char*>(this) + header_bytes(); }
  [[nodiscard]] std::string_view key() const noexcept {
    return {reinterpret_cast<const char*>(this) + header_bytes(), key_size};
  }
  [[nodiscard]] EntryView view(Duration now) const noexcept {
    return {{key().data() + key_size, value_size}, version, std::max(now - written, Duration::zero()), bare};
  }

  [[nodiscard]] bool has_key(std::string_view other) const noexcept {
    return other.size() == key_size && same_bytes(key().data(), other);
  }
  [[nodiscard]] bool has_key(const SplitKey& other) const noexcept {
    return other.prefix.size() + other.rest.size() == key_size && same_bytes(key().data(), other.prefix) &&
           same_bytes(key().data() + other.prefix.size(), other.rest);
  }

  /// Starts loading the bytes that a replay will read after the header.
  void prefetch() const noexcept {
    const auto address = reinterpret_cast<std::uintptr_t>(this);
    const auto line = [&](std::uintptr_t offset) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the node, where no pointer may be formed
      IDEM_PREFETCH(reinterpret_cast<const char*>(address + offset));
    };
    line(64), line(128), line(192), line(216);
  }

  Version version{};
  Duration written{};
  Duration expires{};
  std::uint32_t hash = 0;
  std::uint32_t value_size = 0;
  std::uint16_t key_size = 0;
  bool bare = false;
};

/// A key in one piece or in two.
template <class K>
concept Sought = requires(const Node& node, const K& key) { node.has_key(key); };

}  // namespace idem::detail::memory
