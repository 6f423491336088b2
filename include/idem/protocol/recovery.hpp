#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <idem/core/codec.hpp>
#include <idem/protocol/outcome.hpp>

namespace idem {

/// The finding that an attempt in doubt took effect, with the result to replay. `idem::done` makes one.
template <Codable T>
struct Done {
  T value;
};

/// The type of `idem::not_done`.
struct NotDone {};
/// The type of `idem::still_unknown`.
struct StillUnknown {};

/// The attempt took effect, and this was its result.
template <Codable T>
[[nodiscard]] Done<T> done(T value) {
  return {std::move(value)};
}
[[nodiscard]] inline Done<std::string> done(const char* value) { return {value}; }
/// The attempt of a void handler took effect.
[[nodiscard]] inline Done<detail::Nothing> done() { return {}; }

/// The attempt did not take effect, and no longer can.
inline constexpr NotDone not_done;
/// It is still not known.
inline constexpr StillUnknown still_unknown;

/// What a `recover` function found out: `idem::done(value)`, `idem::not_done` or `idem::still_unknown`.
template <Result T>
struct Recovery {
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::convertible_to<detail::ValueOf<T>> Found>
  Recovery(Done<Found> found) : value(std::in_place, std::move(found.value)) {}
  Recovery(NotDone /*finding*/) noexcept : surely_not_done(true) {}
  Recovery(StillUnknown /*finding*/) noexcept {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<detail::ValueOf<T>> value;
  bool surely_not_done = false;
};

}  // namespace idem
