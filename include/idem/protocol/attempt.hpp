#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <idem/core/codec.hpp>
#include <idem/core/hash.hpp>
#include <idem/protocol/holder.hpp>
#include <idem/protocol/outcome.hpp>
#include <idem/protocol/steps.hpp>

namespace idem {
namespace detail {

/// Calls `function`, giving Nothing in place of void.
template <class F, class... Args>
  requires std::invocable<F&, Args&...>
ValueOf<std::remove_cvref_t<std::invoke_result_t<F&, Args&...>>> value_from(F& function, Args&... args) {
  using Returned = std::invoke_result_t<F&, Args&...>;
  if constexpr (std::is_void_v<Returned>) {
    std::invoke(function, args...);
    return {};
  } else if constexpr (std::is_reference_v<Returned>) {
    // The copy comes after the effect, so its exception must not read as a failure. This one is made
    // beforehand, as memory is what a copy runs out of.
    static const OutcomeUnknown uncopied{"idem: the handler ran, but its result could not be copied"};
    Returned result = std::invoke(function, args...);
    try {
      return std::forward<Returned>(result);
    } catch (...) {
      std::throw_with_nested(uncopied);
    }
  } else {
    return std::invoke(function, args...);
  }
}

/// Whether an exception, or one nested in it, says that an effect may have happened.
inline bool means_doubt(const std::exception_ptr& error, OnException on_exception) noexcept {
  // There is no exception object when a thread is cancelled, which can happen at any point of an effect.
  if (!error || on_exception == OnException::in_doubt) return true;
  try {
    std::rethrow_exception(error);
  } catch (const OutcomeUnknown&) {
    return true;
  } catch (const std::nested_exception& wrapper) {
    return wrapper.nested_ptr() && means_doubt(wrapper.nested_ptr(), on_exception);
  } catch (...) {
    return false;
  }
}

/// A value's bytes, unless it cannot be encoded or they are too many. It may view the value.
template <Codable T>
class Encoded {
 public:
  Encoded(const T& value, std::size_t limit) noexcept {
    try {
      bytes_ = Bytes(Codec<T>::encode(value));
      if (bytes_.size() > limit) problem_ = "the result is larger than max_result_bytes";
    } catch (...) {
      problem_ = "the result cannot be encoded";
    }
  }

  [[nodiscard]] std::optional<std::string_view> bytes() const noexcept {
    return problem_.empty() ? std::optional<std::string_view>{bytes_} : std::nullopt;
  }
  [[nodiscard]] std::string_view problem() const noexcept { return problem_; }

 private:
  using Given = decltype(Codec<T>::encode(std::declval<const T&>()));
  using Bytes = std::conditional_t<std::same_as<Given, std::string_view>, std::string_view, std::string>;

  Bytes bytes_;
  std::string_view problem_;
};

}  // namespace detail

/// What a handler may know and say about its own run. Use it from one thread at a time.
class Attempt {
 public:
  explicit Attempt(detail::Holder& holder) noexcept : holder_(holder) {}
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() = default;

  /// 1 for the first attempt at this key.
  [[nodiscard]] std::uint64_t number() const noexcept { return holder_.attempt(); }

  /// Fires before the lease ends if it cannot be renewed, and when the key is found taken over.
  /// Its callbacks run on a background thread that other leases share, so keep them short.
  [[nodiscard]] std::stop_token stop_token() const { return holder_.stop_token(); }

  /// An idempotency key for another service: 32 characters, the same on every attempt at this key.
  /// Give each call to that service a `name` of its own.
  [[nodiscard]] std::string downstream_key(std::string_view name = {}) const {
    return to_string(fingerprint(std::string_view{holder_.key()}, name));
  }

  /// Says that nothing took effect, for a handler that reports errors by value. The caller gets what the
  /// handler returns, and a retry runs.
  void fail(std::string_view why = "the handler reported a failure") {
    why_failed_ = why;
    ++failures_;
  }
  /// The reason given to `fail`, if it was called.
  [[nodiscard]] std::optional<std::string_view> failure() const noexcept {
    return failures_ != 0 ? std::optional<std::string_view>{why_failed_} : std::nullopt;
  }

  /// Runs `function` and saves its result, unless this or an earlier attempt has saved one under `name`.
  /// In a transaction nothing is saved, since a failure undoes the step too.
  template <std::invocable F>
    requires Result<std::remove_cvref_t<std::invoke_result_t<F&>>>
  std::remove_cvref_t<std::invoke_result_t<F&>> step(std::string_view name, F&& function) {
    using T = std::remove_cvref_t<std::invoke_result_t<F&>>;
    using Value = detail::ValueOf<T>;
    if (const auto saved = saved_result(name)) return static_cast<T>(detail::decode_value<Value>(*saved));
    if (holder_.in_transaction()) return std::invoke(function);

    // A step must not run while a crash would forget the one before it, or once somebody else has the key.
    if (unsaved_steps_ || stop_token().stop_requested()) save_steps();
    const std::size_t failures = failures_;
    Value value = run_step(function);
    const std::size_t limit = holder_.ledger().settings().max_result_bytes;
    // A step that reports failure by value has not happened, and its value is no result.
    if (failures_ == failures)
      keep_step({name, detail::Encoded{value, limit - std::min(limit, holder_.steps().size())}.bytes()});
    if constexpr (!std::is_void_v<T>) return value;
  }

 private:
  [[nodiscard]] std::optional<std::string_view> saved_result(std::string_view name) const {
    if (name.empty()) throw InvalidArgument("idem: a step's name is empty");
    detail::require_at_most("a step's name", name.size(), max_label_bytes);
    const auto steps = detail::read_steps(holder_.steps());
    for (const detail::Step& step : steps) {
      if (step.name != name) continue;
      if (!step.result) throw NoValue(fmt::format("idem: step '{}' has run, but is not_replayable", name));
      return step.result;
    }
    if (steps.size() >= max_steps)
      throw InvalidArgument(fmt::format("idem: too many steps; the limit is {}", max_steps));
    return std::nullopt;
  }

  template <std::invocable F>
  auto run_step(F& function) {
    try {
      return detail::value_from(function);
    } catch (...) {
      // Even if the handler catches this and fails in some other way, the step must not simply run again.
      const auto on_exception = holder_.ledger().settings().on_exception;
      if (detail::means_doubt(std::current_exception(), on_exception)) holder_.set_earlier_doubt(true);
      throw;
    }
  }

  /// The step has taken effect, so its caller gets the result whatever becomes of the write.
  void keep_step(const detail::Step& step) {
    const bool doubt = holder_.earlier_doubt();
    holder_.set_earlier_doubt(true);
    detail::append_step(holder_.steps(), step);
    holder_.set_earlier_doubt(doubt);
    unsaved_steps_ = true;
    try {
      save_steps();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next step or the ending saves it, or fails
    }
  }

  void save_steps() {
    const detail::Landing landing = holder_.holding() ? holder_.save_steps() : detail::Landing{};
    if (landing.error) std::rethrow_exception(landing.error);
    if (landing.fate != detail::Fate::applied)
      throw OutcomeUnknown("idem: the claim was lost, so no further step may run");
    unsaved_steps_ = false;
  }

  detail::Holder& holder_;
  std::string why_failed_;
  std::size_t failures_ = 0;
  bool unsaved_steps_ = false;
};

}  // namespace idem
