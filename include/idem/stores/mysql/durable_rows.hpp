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
    slots_[slot_of(key)].store(mark_of(key, version), std::memory_order_relaxed);
  }

  /// Only a hint: another key may have left the same trace.
  [[nodiscard]] bool may_have(std::string_view key) const noexcept {
    return (found(key) ^ hash_of(key)) >> version_bits == 0;
  }

  [[nodiscard]] bool has(std::string_view key, Version version) const noexcept {
    return found(key) == mark_of(key, version);
  }

 private:
  static constexpr std::size_t slot_count = 65536;
  static constexpr int version_bits = 52;

  static std::uint64_t hash_of(std::string_view key) noexcept { return XXH3_64bits(key.data(), key.size()); }
  static std::size_t slot_of(std::string_view key) noexcept { return hash_of(key) % slot_count; }

  /// Two versions of one key have the same mark only if they are 142 years apart.
  static std::uint64_t mark_of(std::string_view key, Version version) noexcept {
    return hash_of(key) ^ (version.number() % (std::uint64_t{1} << version_bits));
  }

  [[nodiscard]] std::uint64_t found(std::string_view key) const noexcept {
    return slots_[slot_of(key)].load(std::memory_order_relaxed);
  }

  std::vector<std::atomic<std::uint64_t>> slots_ = std::vector<std::atomic<std::uint64_t>>(slot_count);
};

}  // namespace idem::detail::mysql
