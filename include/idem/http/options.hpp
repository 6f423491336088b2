#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <idem/core/key.hpp>
#include <idem/http/message.hpp>
#include <idem/http/problem.hpp>

namespace idem::http {

/// Settings of one guarded route. Retention, lease and waiting belong to the policy.
struct RouteOptions {
  /// The header that holds the key or the token.
  std::string header = "Idempotency-Key";
  /// If false, a request without a key runs every time. A token is always required.
  bool required = true;
  /// The form field that may hold a token.
  std::string field = "idempotency_token";
  /// The header whose value `inspect` shows as the trace id.
  std::string trace_header = "X-Request-Id";
  /// Request headers that change what a request means, such as If-Match. They join the fingerprint.
  std::vector<std::string> compared_headers{};
  /// Response headers that must never be stored, beyond the usual cookies and credentials.
  std::vector<std::string> secret_headers{};
  /// The address of the API's own page on idempotency, which problems link to.
  std::string documentation{};
  /// Makes the response for a problem.
  std::function<Response(const Problem&)> render = problem_json;
  /// Hears of each exception that the client is told nothing about. What it throws is dropped.
  std::function<void(const std::exception_ptr&)> on_error{};
};

/// The type of `anyone`.
struct Anyone {
  template <class Request>
  constexpr Anyone operator()(const Request& /*request*/) const noexcept {
    return {};
  }
};

/// In place of `caller_of`, makes a route public: whoever knows a key and its request gets the response.
inline constexpr Anyone anyone;

namespace detail {

template <class T>
inline constexpr bool names_caller = KeyPart<T> || std::same_as<T, Anyone>;
template <KeyPart T>
inline constexpr bool names_caller<std::optional<T>> = true;

}  // namespace detail

/// Names the authenticated caller of a request: a string, an integer or a Key, or an optional one.
/// An empty string or an empty optional says that there is none.
template <class F, class Request>
concept CallerOf = detail::names_caller<std::remove_cvref_t<std::invoke_result_t<F&, const Request&>>>;

/// What `in_transaction` gives.
template <class F>
struct InTransaction {
  F handler;
};

/// Marks a handler as one that takes the SQL store's transaction too, and runs under `transact`.
template <class F>
[[nodiscard]] InTransaction<F> in_transaction(F handler) {
  return {std::move(handler)};
}

namespace detail {

template <class>
inline constexpr bool is_in_transaction = false;
template <class F>
inline constexpr bool is_in_transaction<InTransaction<F>> = true;

/// The function in a handler, marked or not.
template <class H>
auto& function_of(H& handler) noexcept {
  if constexpr (is_in_transaction<std::remove_const_t<H>>) {
    return handler.handler;
  } else {
    return handler;
  }
}

template <class H>
using FunctionOf = decltype(function_of(std::declval<H&>()));

/// Marks `function` if H is marked.
template <class H, class F>
auto marked_as(F function) {
  if constexpr (is_in_transaction<std::remove_const_t<H>>) {
    return in_transaction(std::move(function));
  } else {
    return function;
  }
}

}  // namespace detail
}  // namespace idem::http
