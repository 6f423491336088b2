#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include <idem/core/time.hpp>

namespace idem::sim {

/// SplitMix64. Unlike the standard distributions, it gives a seed the same meaning on every platform.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) noexcept : state_(seed) { state_ = next(); }

  std::uint64_t next() noexcept {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  std::size_t below(std::size_t bound) noexcept { return next() % bound; }
  bool percent(std::size_t chance) noexcept { return below(100) < chance; }
  Duration up_to(Duration most) noexcept {
    return Duration{below(static_cast<std::size_t>(most.count()) + 1)};
  }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::uint64_t state_;
};

}  // namespace idem::sim
