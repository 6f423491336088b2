#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>

namespace idem::sim {

/// The bug that is switched on, by its place in bugs.toml.
inline std::optional<std::size_t> active_bug;

/// What the planted headers ask.
constexpr bool planted(std::size_t bug) noexcept {
  return !std::is_constant_evaluated() && active_bug == bug;
}

}  // namespace idem::sim
