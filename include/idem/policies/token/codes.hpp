#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <idem/policies/token/token.hpp>
#include <idem/protocol/edit.hpp>

namespace idem {

/// Settings of a TokenGuard's verification codes.
struct CodeOptions {
  /// From 4 to 18.
  std::size_t digits = 6;
  Duration lifetime = std::chrono::minutes{5};
  /// Wrong guesses allowed, across reissues, until a right one or `lockout` after the last wrong one.
  std::size_t max_guesses = 5;
  Duration lockout = std::chrono::hours{1};
};

namespace detail {

inline CodeOptions checked(const CodeOptions& options) {
  if (options.digits < 4 || options.digits > 18)
    throw InvalidArgument("idem: a code has from 4 to 18 digits");
  if (options.max_guesses == 0) throw InvalidArgument("idem: max_guesses must be positive");
  require_positive("a code's lifetime", options.lifetime);
  require_positive("lockout", options.lockout);
  return options;
}

/// One user's code and count of wrong guesses. They share a record, so that one write checks and counts.
struct CodeState {
  explicit CodeState(const Seen& seen) : spent(seen.record.state == State::spent) {
    if (seen.record.state == State::tombstone) return;
    auto [stored_code, counted_for] = Payload::decode(seen.record.result);
    code = std::move(stored_code);
    code_left = seen.remaining();
    count_left = std::max(Duration{counted_for}, seen.age) - seen.age;
    wrong_guesses = count_left > Duration::zero() ? seen.record.attempt : 0;
  }

  /// The record views `payload`.
  Replacement replacement(std::string& payload) const {
    payload = Payload::encode({code, count_left.count()});
    return {{.state = spent ? State::spent : State::issued,
             .attempt = wrong_guesses,
             .lease = code_left,
             .result = payload},
            std::max(code_left, count_left)};
  }

  using Payload = Codec<std::pair<std::string, Duration::rep>>;

  bool spent;
  std::string code;
  std::uint64_t wrong_guesses = 0;
  Duration code_left{};
  Duration count_left{};
};

inline std::string random_digits(std::size_t count) {
  std::string digits;
  while (digits.size() < count) {
    // Bytes from 250 up would favour the low digits.
    if (const auto byte = secure_random<std::uint8_t>(); byte < 250)
      digits += static_cast<char>('0' + byte % 10);
  }
  return digits;
}

/// People type "123 456" and "123-456". The time taken does not depend on where a guess goes wrong.
inline bool is_code(std::string_view guess, std::string_view code) noexcept {
  unsigned difference = 0;
  std::size_t length = 0;
  for (const char typed : trimmed(guess)) {
    if (typed == ' ' || typed == '-') continue;
    if (length == code.size()) return false;
    difference |= static_cast<unsigned char>(typed ^ code[length++]);
  }
  return length == code.size() && difference == 0;
}

std::string issue_code(const LazyLedger auto& ledger, const CodeOptions& options, const Key& user) {
  std::string code = random_digits(options.digits);
  std::string payload;
  edit(ledger, StoredKey{ledger.settings(), user}, [&](const Seen& seen) {
    CodeState state{seen};
    state.spent = false;
    state.code = code;
    state.code_left = options.lifetime;
    return state.replacement(payload);
  });
  return code;
}

/// The verdict is told only once its write has applied, so parallel guesses cannot all see "no tries yet".
TokenCheck verify_code(const LazyLedger auto& ledger, const CodeOptions& options, const Key& user,
                       std::string_view guess) {
  const StoredKey stored{ledger.settings(), user};
  TokenCheck verdict{TokenStatus::unknown};
  const auto refuse = [&](TokenStatus status) {
    verdict = TokenCheck{status};
    return no_change();
  };
  std::string payload;
  edit(ledger, stored, [&](const Seen& seen) {
    CodeState state{seen};
    if (state.wrong_guesses >= options.max_guesses) return refuse(TokenStatus::too_many_guesses);
    if (state.code_left == Duration::zero()) return refuse(TokenStatus::unknown);
    if (state.spent) return refuse(TokenStatus::already_used);
    state.spent = is_code(guess, state.code);
    state.wrong_guesses = state.spent ? 0 : state.wrong_guesses + 1;
    state.count_left = state.spent ? Duration::zero() : options.lockout;
    verdict = state.spent ? TokenCheck{TokenStatus::accepted}
                          : TokenCheck{TokenStatus::wrong_code,
                                       options.max_guesses - static_cast<std::size_t>(state.wrong_guesses)};
    return state.replacement(payload);
  });
  ledger.report()(verdict ? Status::executed : Status::rejected, stored);
  return verdict;
}

}  // namespace detail
}  // namespace idem
