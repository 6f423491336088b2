#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <idem/core/hash.hpp>
#include <idem/core/version.hpp>

namespace idem::detail::mysql {

/// Some of the rows that this process knows to be on the server's disk: those that it has committed, or had
/// the put routine flush. Telling a caller of such a row again takes no flush. Newer rows displace older
/// ones.
class DurableRows {
 public:
  void note(std::string_view key, Version version) noexcept {
    const std::uint64_t hash = hash_of(key);
    slots_[hash % slot_count].store(hash ^ low_bits_of(version), std::memory_order_relaxed);
  }

  /// Only a hint: another key may have left the same trace.
  [[nodiscard]] bool may_have(std::string_view key) const noexcept { return found(key) >> version_bits == 0; }

  [[nodiscard]] bool has(std::string_view key, Version version) const noexcept {
    return found(key) == low_bits_of(version);
  }

 private:
  static constexpr std::size_t slot_count = 65536;
  static constexpr int version_bits = 52;

  static std::uint64_t hash_of(std::string_view key) noexcept { return XXH3_64bits(key.data(), key.size()); }

  /// Two versions have the same only if they are 142 years apart.
  static std::uint64_t low_bits_of(Version version) noexcept {
    return version.number() % (std::uint64_t{1} << version_bits);
  }

  /// The low bits of the key's version, if its slot was last written for it.
  [[nodiscard]] std::uint64_t found(std::string_view key) const noexcept {
    const std::uint64_t hash = hash_of(key);
    return slots_[hash % slot_count].load(std::memory_order_relaxed) ^ hash;
  }

  std::vector<std::atomic<std::uint64_t>> slots_ = std::vector<std::atomic<std::uint64_t>>(slot_count);
};

}  // namespace idem::detail::mysql
