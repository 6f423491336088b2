#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <idem/policies/guarded_calls.hpp>
#include <idem/policies/token/codes.hpp>
#include <idem/policies/token/token.hpp>

namespace idem {

/// Settings of a TokenGuard; see Options.
struct TokenOptions {
  /// How long an unused token is good for.
  Duration lifetime = std::chrono::minutes{30};
  /// How long a used token is remembered, with its result.
  Duration retention = std::chrono::hours{24};
  Duration lease = default_lease;
  /// A double click should show the first click's page, so a duplicate waits.
  Duration wait = std::chrono::seconds{10};
  OnDoubt on_doubt = OnDoubt::refuse;
  OnException on_exception = OnException::failed;
  std::size_t max_result_bytes = default_max_result_bytes;
  CodeOptions codes{};
  EventHook on_event{};
  Scheduler* scheduler = nullptr;
};

/// One-shot tokens and short verification codes, each bound to a user.
template <class S = AnyStore>
class TokenGuard : private detail::GuardedCalls<S, detail::Returning::anything> {
  using Base = detail::GuardedCalls<S, detail::Returning::anything>;

 public:
  template <StoreFor<S> Given>
  TokenGuard(Given&& store, std::string_view scope_name, const TokenOptions& options = {})
      : Base(Base::open(store, detail::kind::token, scope_name, protocol_options(options))),
        lifetime_(options.lifetime),
        code_options_(detail::checked(options.codes)),
        codes_(Base::open(store, detail::kind::code, scope_name, protocol_options(options))) {
    detail::require_positive("a token's lifetime", lifetime_);
  }

  // An operator names a record by `key`, or takes its key from `list`.
  using Base::forget, Base::inspect, Base::ledger, Base::list, Base::resolve, Base::scope;

  /// The key of a token's record. It holds a digest, so listings and events do not show the token.
  [[nodiscard]] static Key key(const Key& user, const Token& token) {
    // The digest is not one-way against text of any shape, so only text shaped like a token reaches it.
    const std::string& text = token.str();
    // Without branches, which random digits would defeat.
    unsigned digits = 0;
    for (const char byte : std::string_view{text}.substr(0, 32))
      digits += unsigned{static_cast<unsigned char>(byte - '0') < 10} +
                unsigned{static_cast<unsigned char>(byte - 'a') < 6};
    const bool shaped = text.size() == 32 && digits == 32;
    return {user, shaped ? to_string(fingerprint(text)) : "malformed"};
  }

  /// This guard inside a transaction that the application has open: `on(store.join(handle))`.
  template <JoinedStore J>
  [[nodiscard]] TokenGuard<J> on(const J& joined) const {
    return TokenGuard<J>{this->joined_ledger(joined), lifetime_};
  }

  /// A new token that only `user` can spend.
  [[nodiscard]] Token issue(const Key& user) const {
    Token token = Token::random();
    const auto issued = [&](const detail::Seen& seen) {
      if (seen.version != absent)
        throw StoreError("idem: the store already has a record for a new random token", Applied::no);
      return detail::Replacement{{.state = detail::State::issued}, lifetime_};
    };
    try {
      detail::edit(*ledger(), detail::StoredKey{ledger()->settings(), key(user, token)}, std::nullopt,
                   issued);
    } catch (const OutcomeUnknown& error) {
      // A token that nobody was told has no effect to be in doubt about.
      throw StoreError(error.what(), Applied::no);
    }
    return token;
  }

  /// Checks and spends a token in one step. True for the first caller only.
  TokenCheck consume(const Key& user, const Token& token) const {
    const detail::StoredKey stored{ledger()->settings(), key(user, token)};
    TokenStatus status = TokenStatus::unknown;
    try {
      detail::edit(*ledger(), stored, [&](const detail::Seen& seen) {
        status = status_of(seen.record.state);
        if (status != TokenStatus::accepted) return detail::no_change();
        return detail::Replacement{{.state = detail::State::spent, .attempt = 1},
                                   ledger()->settings().retention};
      });
    } catch (const KeyBusy&) {
      status = TokenStatus::in_progress;
    }
    ledger()->report()(status == TokenStatus::accepted ? Status::executed : Status::rejected, stored);
    return TokenCheck{status};
  }

  /// Spends the token on a handler, and replays its result. After the token come the arguments that
  /// RequestIdRegistry's `run` takes after its key. After a failure only the same fingerprint may retry.
  template <class... Rest>
    requires requires(const Base& base, const Key& key, Rest&&... rest) {
      base.run(key, std::forward<Rest>(rest)...);
    }
  auto run(const Key& user, const Token& token, Rest&&... rest) const {
    return Base::run(key(user, token), std::forward<Rest>(rest)...);
  }

  /// The same for `transact`.
  template <class... Rest>
    requires requires(const Base& base, const Key& key, Rest&&... rest) {
      base.transact(key, std::forward<Rest>(rest)...);
    }
  auto transact(const Key& user, const Token& token, Rest&&... rest) const {
    return Base::transact(key(user, token), std::forward<Rest>(rest)...);
  }

  /// The same for `begin`.
  template <Result T = void>
    requires(!JoinedStore<S>)
  Begun<T> begin(const Key& user, const Token& token, const Fingerprint& fingerprint = {},
                 const CallOptions& call = {}) const {
    return Base::template begin<T>(key(user, token), fingerprint, call);
  }

  /// A new code for `user`, which replaces the last one but keeps the count of wrong guesses.
  /// Codes cannot join a transaction: a rollback would refund guesses.
  [[nodiscard]] std::string issue_code(const Key& user) const
    requires(!JoinedStore<S>)
  {
    return detail::issue_code(*codes_.ledger(), code_options_, user);
  }

  /// Counts one guess, and spends the code if it is right. Spaces and dashes in it are ignored.
  TokenCheck verify_code(const Key& user, std::string_view guess) const
    requires(!JoinedStore<S>)
  {
    return detail::verify_code(*codes_.ledger(), code_options_, user, guess);
  }

  /// Drops the user's code and count of wrong guesses, which ends a lockout. False if there was none.
  bool forget_code(const Key& user) const  // NOLINT(modernize-use-nodiscard)
    requires(!JoinedStore<S>)
  {
    return codes_.forget(user);
  }

 private:
  template <class>
  friend class TokenGuard;

  TokenGuard(std::shared_ptr<detail::Ledger> joined, Duration lifetime)
      : Base(std::move(joined)), lifetime_(lifetime) {}

  static Options protocol_options(const TokenOptions& options) {
    Options common = detail::claim_options(options);
    common.max_result_bytes = options.max_result_bytes;
    return common;
  }

  static constexpr TokenStatus status_of(detail::State state) noexcept {
    if (state == detail::State::issued) return TokenStatus::accepted;
    return state == detail::State::tombstone ? TokenStatus::unknown : TokenStatus::already_used;
  }

  Duration lifetime_;
  CodeOptions code_options_;
  /// Null in a transaction.
  detail::Policy<S> codes_{nullptr};
};

template <class Given>
TokenGuard(Given&&, std::string_view, const TokenOptions& = {}) -> TokenGuard<detail::StoreOf<Given>>;

}  // namespace idem
