#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <idem/core/text.hpp>
#include <idem/core/time.hpp>

namespace idem {

/// What to tell the broker.
enum class Action { acknowledge, retry_later, dead_letter };

/// The enumerator's name.
constexpr std::string_view to_string(Action action) {
  constexpr std::array names{"acknowledge", "retry_later", "dead_letter"};
  return names.at(static_cast<std::size_t>(action));
}

/// What became of a message. Each reason has one action.
enum class Reason {
  // Acknowledge.
  executed,      ///< The handler ran, and that is recorded.
  not_recorded,  ///< The handler ran, but the store did not confirm. A redelivery could only do harm.
  duplicate,     ///< It took effect before.
  // Retry later.
  in_progress,   ///< Another consumer has it.
  failed,        ///< The handler failed, and has attempts left.
  store_failed,  ///< The store is down or full. This does not count as an attempt.
  // Dead-letter.
  too_many_attempts,
  bad_message,        ///< The handler threw BadMessage.
  unusable_id,        ///< The id is missing or too long.
  mismatch,           ///< The id was used with other content.
  in_doubt,           ///< An attempt may or may not have taken effect.
  unreadable_record,  ///< Its record is damaged, foreign or in a newer format.
};

/// The enumerator's name.
constexpr std::string_view to_string(Reason reason) {
  constexpr std::array names{"executed",    "not_recorded", "duplicate",         "in_progress",
                             "failed",      "store_failed", "too_many_attempts", "bad_message",
                             "unusable_id", "mismatch",     "in_doubt",          "unreadable_record"};
  return names.at(static_cast<std::size_t>(reason));
}

/// A consumer's answer for one delivery.
class [[nodiscard]] Disposition {
 public:
  explicit Disposition(Reason reason, std::string detail = {}, Duration retry_after = {}) noexcept
      : reason_(reason), detail_(std::move(detail)), retry_after_(retry_after) {}

  [[nodiscard]] Action action() const noexcept {
    if (reason_ <= Reason::duplicate) return Action::acknowledge;
    return reason_ <= Reason::store_failed ? Action::retry_later : Action::dead_letter;
  }
  [[nodiscard]] Reason reason() const noexcept { return reason_; }
  /// The text of the error, if there was one.
  [[nodiscard]] const std::string& detail() const noexcept { return detail_; }
  /// With `retry_later`: how long the redelivery should be put off.
  [[nodiscard]] Duration retry_after() const noexcept { return retry_after_; }

 private:
  Reason reason_;
  std::string detail_;
  Duration retry_after_;
};

/// What fmt prints: one line with the action, the reason and the quoted detail.
inline std::string to_string(const Disposition& disposition) {
  std::string text = fmt::format("{}: {}", to_string(disposition.action()), to_string(disposition.reason()));
  if (!disposition.detail().empty()) text += fmt::format(": {:?}", disposition.detail());
  return text;
}

}  // namespace idem

template <>
struct fmt::formatter<idem::Action> : idem::detail::ToStringFormatter {};
template <>
struct fmt::formatter<idem::Reason> : idem::detail::ToStringFormatter {};
template <>
struct fmt::formatter<idem::Disposition> : idem::detail::ToStringFormatter {};
