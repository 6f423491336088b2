#pragma once

// From a request and its caller to the arguments of a guarded call.

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <idem/http/fingerprint.hpp>
#include <idem/http/key_header.hpp>
#include <idem/http/options.hpp>
#include <idem/policies/request_id_registry.hpp>
#include <idem/policies/token_guard.hpp>

namespace idem::http {
namespace detail {

template <class>
inline constexpr bool takes_keys = false;
template <class S>
inline constexpr bool takes_keys<RequestIdRegistry<S>> = !JoinedStore<S>;
template <class>
inline constexpr bool takes_tokens = false;
template <class S>
inline constexpr bool takes_tokens<TokenGuard<S>> = !JoinedStore<S>;

}  // namespace detail

/// A policy that can guard a route: a RequestIdRegistry or a TokenGuard.
template <class P>
concept RoutePolicy = detail::takes_keys<P> || detail::takes_tokens<P>;

namespace detail {

[[noreturn]] inline void refuse_caller() { throw BadRequest(ProblemKind::no_caller, ""); }

/// The caller that `caller_of` named, as a key's part. It may view its argument.
template <KeyPart Caller>
auto known(const Caller& caller) {
  if constexpr (idem::detail::Text<Caller>) {
    const std::string_view name = idem::detail::text_of(caller);
    if (name.empty()) refuse_caller();
    return name;
  } else {
    return caller;
  }
}
template <KeyPart Caller>
auto known(const std::optional<Caller>& caller) {
  if (!caller) refuse_caller();
  return known(*caller);
}
inline Anyone known(Anyone caller) { return caller; }

/// A public key has one part and a caller's key has more, so the two never meet.
inline Key scoped(Anyone /*caller*/, std::string_view key) { return {key}; }
template <KeyPart Caller>
Key scoped(const Caller& caller, std::string_view key) {
  return {caller, key};
}

template <RoutePolicy P>
std::optional<std::string> key_of(const Request& request, const RouteOptions& options) {
  KeyReader reader;
  reader.read_header(request, options.header);
  if constexpr (takes_tokens<P>) {
    for (const std::string& value : form_values(request, options.field)) reader.read(value);
  }
  std::optional<std::string> key = std::move(reader).key();
  if (!key && takes_tokens<P>) {
    throw BadRequest(
        ProblemKind::key_missing,
        fmt::format("Send a token in the form field {} or the {} header.", options.field, options.header));
  }
  if (!key && options.required) {
    throw BadRequest(ProblemKind::key_missing,
                     fmt::format("Send a unique value, such as a UUID, in the {} header.", options.header));
  }
  return key;
}

/// A trace id that is unfit for an operator's screen is left out; it is no reason to refuse a request.
inline std::string_view trace_id_of(const Request& request, const RouteOptions& options) noexcept {
  const std::string_view id = request.header(options.trace_header);
  return id.size() <= max_label_bytes && printable(id) ? id : std::string_view{};
}

/// The arguments of one request's guarded call. It views the request.
template <RoutePolicy P>
class Ticket {
 public:
  template <class Caller>
  Ticket(const Caller& caller, std::string_view key, const Request& request, const RouteOptions& options)
      : key_(first_argument(caller, key)),
        token_(takes_tokens<P> ? key : std::string_view{}),
        fingerprint_(request_fingerprint(request, options.compared_headers)),
        call_{.trace_id = trace_id_of(request, options)} {}

  /// Calls `call` with the arguments that `run`, `transact` and `co_run` have in common.
  template <class Call, class H>
  auto apply(const Call& call, H&& handler) const {
    if constexpr (takes_tokens<P>) {
      return call(key_, token_, fingerprint_, handler, call_);
    } else {
      return call(key_, fingerprint_, handler, call_);
    }
  }

 private:
  template <class Caller>
  static Key first_argument(const Caller& caller, [[maybe_unused]] std::string_view key) {
    if constexpr (takes_tokens<P>) {
      static_assert(!std::same_as<Caller, Anyone>,
                    "a token is bound to a user: name one, such as the session");
      return {caller};
    } else {
      return scoped(caller, key);
    }
  }

  Key key_;
  Token token_;
  Fingerprint fingerprint_;
  CallOptions call_;
};

}  // namespace detail
}  // namespace idem::http
