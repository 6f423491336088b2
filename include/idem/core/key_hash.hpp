#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <idem/core/hash.hpp>
#include <idem/core/hints.hpp>
#include <idem/core/random.hpp>

namespace idem::detail {

inline constexpr char part_separator = ':';

/// Where a key belongs in this process's tables. It is built up part by part, from the caller's own bytes:
/// reading back a copy that was made a moment ago stalls the processor for a fifth of a whole replay.
class KeyHash {
 public:
  /// Clients choose keys; without a secret they could choose keys that collide.
  using Secret = std::array<char, XXH3_SECRET_SIZE_MIN>;

  /// No part is hashed before the first call. Each shared library may have a secret of its own, so it is
  /// never freed, and its address names it.
  static const Secret& secret() {
    const Secret* known = shared_secret().load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    const Secret* const made = new Secret{secure_random<Secret>()};
    if (shared_secret().compare_exchange_strong(known, made)) return *made;
    delete made;
    return *known;
  }

  /// A hash that is not known, so `under` works it out.
  KeyHash() = default;
  /// The hash of no parts so far.
  static KeyHash begun() noexcept { return KeyHash{shared_secret().load(std::memory_order_acquire)}; }

  void add(std::string_view part) noexcept {
    if (secret_ != nullptr) value_ = std::rotl(value_, 1) ^ hash_of(part, *secret_);
  }
  void add(const KeyHash& other, std::size_t parts) noexcept {
    if (other.secret_ != secret_) secret_ = nullptr;
    value_ = std::rotl(value_, static_cast<int>(parts)) ^ other.value_;
  }

  /// Whether `value` is the hash under this secret.
  [[nodiscard]] bool is_under(const Secret& secret) const noexcept { return secret_ == &secret; }
  [[nodiscard]] std::uint64_t value() const noexcept { return value_; }

  /// `text` is the parts, joined.
  [[nodiscard]] std::uint64_t under(const Secret& secret, std::string_view text) noexcept {
    if (!is_under(secret)) [[unlikely]]
      start_over(secret, text);
    return value_;
  }

  /// The last part of a text takes in any further ones, as parts that lay 64 apart could be swapped.
  static constexpr std::size_t most_parts = 34;

 private:
  explicit KeyHash(const Secret* secret) noexcept : secret_(secret) {}

  static std::atomic<const Secret*>& shared_secret() noexcept {
    static std::atomic<const Secret*> secret{nullptr};
    return secret;
  }

  IDEM_FLATTEN static std::uint64_t hash_of(std::string_view part, const Secret& secret) noexcept {
    // The same call twice: knowing the size, the compiler leaves out what only other sizes need.
    return part.size() > 128 ? hash_of_long(part, secret)
                             : XXH3_64bits_withSecret(part.data(), part.size(), secret.data(), secret.size());
  }
  IDEM_APART static std::uint64_t hash_of_long(std::string_view part, const Secret& secret) noexcept {
    return XXH3_64bits_withSecret(part.data(), part.size(), secret.data(), secret.size());
  }

  IDEM_APART void start_over(const Secret& secret, std::string_view text) noexcept {
    *this = KeyHash{&secret};
    for (std::size_t parts = 1; parts < most_parts; ++parts) {
      const std::size_t end = text.find(part_separator);
      if (end == std::string_view::npos) break;
      add(text.substr(0, end));
      text.remove_prefix(end + 1);
    }
    add(text);
  }

  const Secret* secret_ = nullptr;
  std::uint64_t value_ = 0;
};

}  // namespace idem::detail
