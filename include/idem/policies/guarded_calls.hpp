#pragma once

#include <optional>
#include <type_traits>

#include <idem/policies/policy.hpp>
#include <idem/protocol/claim.hpp>
#include <idem/protocol/recovery.hpp>
#include <idem/protocol/run.hpp>
#include <idem/protocol/transact.hpp>

namespace idem::detail {

/// Which handlers a policy takes.
enum class Returning { anything, nothing };

template <class T, Returning Rule>
concept Allowed = Rule == Returning::anything || std::is_void_v<T>;

/// The part of a policy's own options that the claim protocol reads.
template <class O>
  requires requires(const O& options) { options.on_doubt; }
Options claim_options(const O& options) {
  return {.retention = options.retention,
          .lease = options.lease,
          .wait = options.wait,
          .on_doubt = options.on_doubt,
          .on_exception = options.on_exception,
          .on_event = options.on_event,
          .scheduler = options.scheduler};
}

/// The calls of every policy that runs handlers.
template <class S, Returning Rule>
class GuardedCalls : public Policy<S> {
 public:
  using Policy<S>::Policy;

  /// Runs `handler` unless the key's record says that it has run, is running, or may have run.
  /// If the store fails first, this throws and the handler does not run.
  template <Handler H>
    requires Allowed<ResultOf<H>, Rule>
  IDEM_INLINE Outcome<ResultOf<H>> run(const Key& key, const Fingerprint& fingerprint, H&& handler,
                                       const CallOptions& call = {}) const {
    if constexpr (JoinedStore<S>) {
      return run_joined(*this->ledger(), this->store(), key, fingerprint, call, handler);
    } else {
      NoRecovery none;
      return detail::run(*this->ledger(), key, fingerprint, call, handler, none);
    }
  }
  template <Handler H>
    requires Allowed<ResultOf<H>, Rule>
  Outcome<ResultOf<H>> run(const Key& key, H&& handler, const CallOptions& call = {}) const {
    return run(key, Fingerprint{}, handler, call);
  }

  /// The same, but a key in doubt is claimed and `recover` is asked what became of the earlier attempt.
  template <Handler H, Recoverer<ResultOf<H>> R>
    requires Allowed<ResultOf<H>, Rule> && (!JoinedStore<S>)
  Outcome<ResultOf<H>> run(const Key& key, const Fingerprint& fingerprint, H&& handler, R&& recover,
                           const CallOptions& call = {}) const {
    return detail::run(*this->ledger(), key, fingerprint, call, handler, recover);
  }
  template <Handler H, Recoverer<ResultOf<H>> R>
    requires Allowed<ResultOf<H>, Rule> && (!JoinedStore<S>)
  Outcome<ResultOf<H>> run(const Key& key, H&& handler, R&& recover, const CallOptions& call = {}) const {
    return run(key, Fingerprint{}, handler, recover, call);
  }

  /// Runs `handler` in a transaction that also writes the record, so both commit or neither does.
  /// If the server kills the transaction, the handler runs again in a new one.
  template <TransactHandler<S> H>
    requires Allowed<TransactResultOf<H, S>, Rule>
  auto transact(const Key& key, const Fingerprint& fingerprint, H&& handler,
                const CallOptions& call = {}) const {
    return detail::transact(*this->ledger(), this->store(), key, fingerprint, call, handler);
  }
  template <TransactHandler<S> H>
    requires Allowed<TransactResultOf<H, S>, Rule>
  auto transact(const Key& key, H&& handler, const CallOptions& call = {}) const {
    return transact(key, Fingerprint{}, handler, call);
  }

  /// The first half of `run`, for work that ends later or elsewhere.
  template <Result T = void>
    requires Allowed<T, Rule> && (!JoinedStore<S>)
  Begun<T> begin(const Key& key, const Fingerprint& fingerprint = {}, const CallOptions& call = {}) const {
    return detail::begin<T>(this->ledger(), key, fingerprint, call);
  }

  // NOLINTBEGIN(modernize-use-nodiscard): an operator's script may have no use for the answer

  /// Settles a key in doubt: duplicates replay this result. False if the key is not in doubt.
  template <Codable T>
  bool resolve(const Key& key, const Done<T>& finding) const {
    return detail::resolve(*this->ledger(), key, std::string_view{Codec<T>::encode(finding.value)});
  }
  /// Settles a key in doubt: the next call runs. False if the key is not in doubt.
  bool resolve(const Key& key, NotDone /*finding*/) const {
    return detail::resolve(*this->ledger(), key, std::nullopt);
  }

  // NOLINTEND(modernize-use-nodiscard)
};

}  // namespace idem::detail
