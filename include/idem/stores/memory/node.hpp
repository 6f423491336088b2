#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <string_view>

#include <idem/store/store.hpp>

namespace idem::detail::memory {

/// One entry in one allocation: this header, then the key, then the value.
struct Node {
  struct Free {
    void operator()(Node* node) const noexcept { ::operator delete(node); }
  };
  using Owner = std::unique_ptr<Node, Free>;

  /// What an entry takes from the heap, with the allocator's own header and rounding.
  static constexpr std::size_t footprint(std::size_t key_bytes, std::size_t value_bytes) noexcept {
    return (sizeof(Node) + key_bytes + value_bytes + 23) / 16 * 16;
  }

  static Owner make(std::string_view key, std::string_view value) {
    Owner node{new (::operator new(sizeof(Node) + key.size() + value.size())) Node};
    node->key_size = static_cast<std::uint32_t>(key.size());
    node->value_size = static_cast<std::uint32_t>(value.size());
    std::copy(value.begin(), value.end(),
              std::copy(key.begin(), key.end(), reinterpret_cast<char*>(node.get() + 1)));
    return node;
  }

  [[nodiscard]] std::size_t footprint() const noexcept { return footprint(key_size, value_size); }
  [[nodiscard]] std::string_view key() const noexcept {
    return {reinterpret_cast<const char*>(this + 1), key_size};
  }
  [[nodiscard]] Entry entry(Duration now) const {
    return {std::string{key().data() + key_size, value_size}, version,
            std::max(now - written, Duration::zero())};
  }

  Version version;
  Duration written;
  Duration expires;
  std::uint32_t key_size;
  std::uint32_t value_size;
};

}  // namespace idem::detail::memory
