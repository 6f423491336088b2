#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <idem/core/hash.hpp>
#include <idem/core/random.hpp>
#include <idem/core/text.hpp>

namespace idem {

/// A one-shot secret. It has no formatter, so that it reaches a log only on purpose.
class Token {
 public:
  /// Any text that a client sent; white space around it is dropped.
  explicit Token(std::string_view text) : text_(detail::trimmed(text)) {}

  /// 128 random bits as 32 hexadecimal digits, safe in a URL, a form and a header.
  [[nodiscard]] static Token random() { return Token{detail::hex(detail::secure_random<detail::Digest>())}; }

  [[nodiscard]] const std::string& str() const& noexcept { return text_; }
  [[nodiscard]] std::string str() && noexcept { return std::move(text_); }

  friend bool operator==(const Token&, const Token&) = default;

 private:
  std::string text_;
};

/// What became of a token or a verification code that was presented.
enum class TokenStatus {
  accepted,
  already_used,
  unknown,           ///< Never issued, expired, or another user's.
  in_progress,       ///< An open transaction holds it.
  wrong_code,        ///< Codes only.
  too_many_guesses,  ///< Codes only: even the right one is refused.
};

/// The enumerator's name.
constexpr std::string_view to_string(TokenStatus status) {
  constexpr std::array names{"accepted",    "already_used", "unknown",
                             "in_progress", "wrong_code",   "too_many_guesses"};
  return names.at(static_cast<std::size_t>(status));
}

/// The answer of `consume` and `verify_code`. True if accepted.
class [[nodiscard]] TokenCheck {
 public:
  explicit TokenCheck(TokenStatus status, std::size_t guesses_left = 0) noexcept
      : status_(status), guesses_left_(guesses_left) {}

  [[nodiscard]] TokenStatus status() const noexcept { return status_; }
  /// After a wrong code.
  [[nodiscard]] std::size_t guesses_left() const noexcept { return guesses_left_; }
  explicit operator bool() const noexcept { return status_ == TokenStatus::accepted; }

 private:
  TokenStatus status_;
  std::size_t guesses_left_;
};

/// What fmt prints: the status.
inline std::string_view to_string(const TokenCheck& check) { return to_string(check.status()); }

}  // namespace idem

template <>
struct fmt::formatter<idem::TokenStatus> : idem::detail::ToStringFormatter {};
template <>
struct fmt::formatter<idem::TokenCheck> : idem::detail::ToStringFormatter {};
