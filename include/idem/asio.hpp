#pragma once

// Guarded calls for Boost.Asio coroutines. Needs Boost 1.81 or later.

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include <idem/asio/run.hpp>
#include <idem/policies/token_guard.hpp>

namespace idem {
namespace detail {

template <class>
struct Awaited {};
template <class T>
struct Awaited<net::awaitable<T>> {
  using type = T;
};

template <Result T, class H>
CoBody<T> co_body(H&& handler) {
  // Shared, since std::function must be able to copy it.
  return [kept = std::make_shared<std::decay_t<H>>(std::forward<H>(handler))](Attempt& attempt) {
    return call_with(*kept, attempt);
  };
}

}  // namespace detail

/// What a coroutine handler's awaitable gives.
template <class F>
using CoResultOf = typename detail::Awaited<ResultOf<std::decay_t<F>>>::type;

/// A function of nothing or of `Attempt&` that gives a `boost::asio::awaitable` of a result to record.
template <class F>
concept CoHandler = Result<CoResultOf<F>> && std::constructible_from<std::decay_t<F>, F>;

/// A RequestIdRegistry; or, if T is void, a DedupKey.
template <class P, class T>
concept BeginsByKey = requires(const P& policy, const Key& key) { policy.template begin<T>(key); };

/// `policy.run` for a coroutine: store calls leave the event loop, and a duplicate waits on a timer.
/// The arguments are copied. If the caller is cancelled while the handler runs, the key is left in doubt.
template <CoHandler H, BeginsByKey<CoResultOf<H>> P>
[[nodiscard]] boost::asio::awaitable<Outcome<CoResultOf<H>>> co_run(const P& policy, const Key& key,
                                                                    const Fingerprint& fingerprint,
                                                                    H&& handler,
                                                                    const CallOptions& call = {}) {
  return detail::co_run<CoResultOf<H>>({policy.ledger(), key, fingerprint, call},
                                       detail::co_body<CoResultOf<H>>(std::forward<H>(handler)));
}
template <CoHandler H, BeginsByKey<CoResultOf<H>> P>
[[nodiscard]] auto co_run(const P& policy, const Key& key, H&& handler, const CallOptions& call = {}) {
  return idem::co_run(policy, key, Fingerprint{}, std::forward<H>(handler), call);
}

/// The same for a token.
template <CoHandler H, class S>
  requires(!JoinedStore<S>)
[[nodiscard]] boost::asio::awaitable<Outcome<CoResultOf<H>>> co_run(const TokenGuard<S>& guard,
                                                                    const Key& user, const Token& token,
                                                                    const Fingerprint& fingerprint,
                                                                    H&& handler,
                                                                    const CallOptions& call = {}) {
  return detail::co_run<CoResultOf<H>>({guard.ledger(), guard.key(user, token), fingerprint, call},
                                       detail::co_body<CoResultOf<H>>(std::forward<H>(handler)));
}
template <CoHandler H, class S>
  requires(!JoinedStore<S>)
[[nodiscard]] auto co_run(const TokenGuard<S>& guard, const Key& user, const Token& token, H&& handler,
                          const CallOptions& call = {}) {
  return idem::co_run(guard, user, token, Fingerprint{}, std::forward<H>(handler), call);
}

/// Calls `function` away from the event loop, and gives what it returns. It is for the other calls of
/// `policy`, which block: `transact`, `insert`, `issue`, `resolve` and so on. Cancellation waits for it.
template <class P, std::invocable F>
  requires requires(const P& policy) { policy.ledger(); }
[[nodiscard]] auto co_offload(const P& policy, F&& function) {
  using R = std::remove_cvref_t<std::invoke_result_t<std::decay_t<F>&>>;
  return detail::co_offload<R>(policy.ledger().get(), std::forward<F>(function));
}

}  // namespace idem
