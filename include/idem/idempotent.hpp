#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

#include <idem/core/fingerprint.hpp>
#include <idem/core/key.hpp>
#include <idem/protocol/outcome.hpp>

namespace idem {

/// A RequestIdRegistry or a DedupKey.
template <class P>
concept KeyedPolicy =
    std::copy_constructible<P> && requires(const P& policy, const Key& key, void (*handler)()) {
      { policy.run(key, Fingerprint{}, handler) } -> std::same_as<Outcome<void>>;
    };

namespace detail {

template <KeyedPolicy P, class F, Fingerprintable... Args>
  requires std::invocable<const F&, const Args&...>
auto run_with_arguments(const P& policy, const Key& key, const F& function, const Args&... args) {
  Fingerprint of_arguments;
  if constexpr (sizeof...(Args) > 0) of_arguments = fingerprint(args...);
  return policy.run(key, of_arguments, [&] { return std::invoke(function, args...); });
}

}  // namespace detail

/// Wraps `function` so that it takes effect once per key. The wrapper takes a Key and then the function's own
/// arguments, which make the fingerprint, and gives an Outcome.
template <KeyedPolicy P, std::move_constructible F>
[[nodiscard]] auto idempotent(P policy, F function) {
  return [policy = std::move(policy), function = std::move(function)](const Key& key,
                                                                      const Fingerprintable auto&... args) {
    return detail::run_with_arguments(policy, key, function, args...);
  };
}

/// The same, with the key made by `key_of` from the function's own arguments, so that calls look as before.
template <KeyedPolicy P, std::move_constructible KeyOf, std::move_constructible F>
[[nodiscard]] auto idempotent(P policy, KeyOf key_of, F function) {
  return [policy = std::move(policy), key_of = std::move(key_of),
          function = std::move(function)](const Fingerprintable auto&... args) {
    return detail::run_with_arguments(policy, std::invoke(key_of, args...), function, args...);
  };
}

}  // namespace idem
