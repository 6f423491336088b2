#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <idem/core/codec.hpp>
#include <idem/core/error.hpp>
#include <idem/core/text.hpp>
#include <idem/core/time.hpp>

namespace idem {

/// What became of a guarded call.
enum class Status {
  executed,        ///< The handler ran in this call.
  replayed,        ///< It ran before; this is its recorded result.
  in_progress,     ///< Another call is running it.
  mismatch,        ///< The key was used with another fingerprint.
  in_doubt,        ///< An earlier attempt may or may not have taken effect.
  rejected,        ///< The token is unknown, expired, another user's or consumed.
  not_replayable,  ///< It ran before, but its result could not be kept.
};

/// The enumerator's name.
constexpr std::string_view to_string(Status status) {
  constexpr std::array names{"executed", "replayed", "in_progress",   "mismatch",
                             "in_doubt", "rejected", "not_replayable"};
  return names.at(static_cast<std::size_t>(status));
}

namespace detail {

/// Stands in for the value of a void handler, so that the protocol needs no second path for one.
struct Nothing {};

template <class T>
using ValueOf = std::conditional_t<std::is_void_v<T>, Nothing, T>;

/// An Outcome but for its value.
struct Verdict {
  Status status = Status::executed;
  bool recorded = false;
  std::uint64_t attempt = 0;
  Duration retry_after{};
};

}  // namespace detail

template <>
struct Codec<detail::Nothing> {
  static std::string_view encode(detail::Nothing /*nothing*/) noexcept { return {}; }
  static detail::Nothing decode(std::string_view /*bytes*/) noexcept { return {}; }
};

/// The answer to a guarded call: a status and, if executed or replayed, the handler's value.
template <class T>
  requires std::is_void_v<T> || std::is_object_v<T>
class [[nodiscard]] Outcome {
  using Value = detail::ValueOf<T>;

 public:
  explicit Outcome(const detail::Verdict& verdict) noexcept : verdict_(verdict) {}
  Outcome(const detail::Verdict& verdict, Value&& value)
      : verdict_(verdict), value_(std::in_place, std::move(value)) {}

  [[nodiscard]] Status status() const noexcept { return verdict_.status; }
  /// True if executed or replayed.
  [[nodiscard]] bool has_value() const noexcept { return value_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }
  /// True if the store confirmed the result, so that duplicates will replay it.
  [[nodiscard]] bool recorded() const noexcept { return verdict_.recorded; }
  /// The number of the attempt that this outcome speaks of, from 1; 0 if there is none.
  [[nodiscard]] std::uint64_t attempt() const noexcept { return verdict_.attempt; }
  /// If in progress: what is left of the holder's lease. It may well finish sooner.
  [[nodiscard]] Duration retry_after() const noexcept { return verdict_.retry_after; }

  /// The handler's value. Without one, throws OutcomeUnknown if in doubt and NoValue otherwise.
  std::conditional_t<std::is_void_v<T>, void, const Value&> value() const& {
    expect_value();
    if constexpr (!std::is_void_v<T>) return *value_;
  }
  T value() && {
    expect_value();
    if constexpr (!std::is_void_v<T>) return std::move(*value_);
  }
  T value() const&& { return value(); }

 private:
  void expect_value() const {
    if (value_) return;
    const std::string message =
        fmt::format("idem: the outcome has no value: its status is {}", to_string(status()));
    if (status() == Status::in_doubt) throw OutcomeUnknown(message);
    throw NoValue(message);
  }

  detail::Verdict verdict_;
  std::optional<Value> value_;
};

/// What fmt prints: the status.
template <class T>
std::string_view to_string(const Outcome<T>& outcome) {
  return to_string(outcome.status());
}

}  // namespace idem

template <>
struct fmt::formatter<idem::Status> : idem::detail::ToStringFormatter {};
template <class T>
struct fmt::formatter<idem::Outcome<T>> : idem::detail::ToStringFormatter {};
