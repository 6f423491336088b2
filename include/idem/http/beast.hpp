#pragma once

// Guarded routes for Boost.Beast, in Boost 1.81 and later.

#include <concepts>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>

#include <idem/asio.hpp>
#include <idem/http/route.hpp>

// g++ warns of every coroutine in a header that holds a type from the user's anonymous namespace.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace idem::http::beast {

/// The messages of a guarded route. Both hold their whole body, so there is nothing that cannot be replayed.
using Request = boost::beast::http::request<boost::beast::http::string_body>;
using Response = boost::beast::http::response<boost::beast::http::string_body>;

namespace detail {

inline http::Request view_of(const Request& request) {
  http::Request view{request.method_string(), request.target(), {}, request.body()};
  view.headers.reserve(static_cast<std::size_t>(std::distance(request.begin(), request.end())));
  for (const auto& line : request) view.headers.push_back({line.name_string(), line.value()});
  return view;
}

/// The body is moved.
inline http::Response handlers_share(Response& own) noexcept {
  const auto status = static_cast<int>(own.result_int());
  return http::detail::converted(status, [&] {
    http::Response response{status};
    response.headers.reserve(static_cast<std::size_t>(std::distance(own.begin(), own.end())));
    for (const auto& line : own)
      response.headers.push_back({std::string{line.name_string()}, std::string{line.value()}});
    response.body = std::move(own.body());
    return response;
  });
}

inline Response to_send(Answer&& answer, Response&& own, const Request& request) {
  if (answer.from_handler) {
    if (!answer.response.streamed) own.body() = std::move(answer.response.body);
    return std::move(own);
  }
  Response response;
  response.version(request.version());
  response.result(static_cast<unsigned>(answer.response.status));
  for (const Header& header : answer.response.headers) response.insert(header.name, header.value);
  response.keep_alive(request.keep_alive());
  // These have no body, and RFC 9110 forbids the Content-Length that prepare_payload would give them.
  if (answer.response.status != 204 && answer.response.status != 304) {
    response.body() = std::move(answer.response.body);
    response.prepare_payload();
  }
  return response;
}

template <class H, class... Context>
concept AwaitsResponse = std::same_as<std::invoke_result_t<const H&, const Request&, Context&...>,
                                      boost::asio::awaitable<Response>>;

template <class H>
concept IsCoroutine = AwaitsResponse<H> || AwaitsResponse<H, Attempt>;

template <RoutePolicy P, class Caller, class H>
struct Guarded {
  Response serve(const Request& request) const {
    Response own;
    const auto run = [&]<class... Context>(Context&... context) -> http::Response
      requires std::invocable<http::detail::FunctionOf<const H>, const Request&, Context&...>
    {
      own = http::detail::function_of(handler)(request, context...);
      return handlers_share(own);
    };
    Answer answer = route.serve(
        view_of(request), [&](const http::Request&) { return std::invoke(caller_of, request); },
        http::detail::marked_as<H>(run));
    return to_send(std::move(answer), std::move(own), request);
  }

  Route<P> route;
  Caller caller_of;
  H handler;
};

template <class H, RoutePolicy P>
boost::asio::awaitable<http::detail::Recording> await_handler(const H& handler, const Request& request,
                                                              http::detail::Exchange<P>& current,
                                                              Response& own, Attempt& attempt) {
  current.handler_starts();
  own = co_await http::detail::call_handler(handler, attempt, request);
  co_return current.handler_returned(handlers_share(own), attempt);
}

/// `Route::serve`, for a coroutine. It owns the request, which a temporary would not outlive.
template <RoutePolicy P, class Caller, class H>
boost::asio::awaitable<Response> co_serve(std::shared_ptr<const Guarded<P, Caller, H>> guarded,
                                          Request request) {
  constexpr bool plain = AwaitsResponse<H>;
  const boost::asio::cancellation_state cancellation = co_await boost::asio::this_coro::cancellation_state;
  http::detail::Exchange<P> current = guarded->route.exchange();
  Response own;
  const auto name_caller = [&] { return std::invoke(guarded->caller_of, std::as_const(request)); };
  if (auto refusal = current.admit(view_of(request), name_caller, !plain))
    co_return to_send(std::move(*refusal), std::move(own), request);
  try {
    if constexpr (plain) {
      if (!current.ticket()) {
        current.handler_starts();
        co_return co_await guarded->handler(std::as_const(request));
      }
    }
    auto call = current.ticket()->apply(
        [&](auto&... arguments) { return idem::co_run(guarded->route.policy(), arguments...); },
        [&](Attempt& attempt) { return await_handler(guarded->handler, request, current, own, attempt); });
    const Outcome<http::detail::Recording> outcome = co_await std::move(call);
    co_return to_send(current.answer(outcome), std::move(own), request);
  } catch (...) {
    // Whoever cancelled the coroutine wants it to end, and has no use for a response.
    if (idem::detail::is_cancelled(cancellation)) throw;
    std::exception_ptr error = std::current_exception();
    // co_run leaves the key in doubt when the handler's own operation was cut short.
    if (idem::detail::is_cancellation(error))
      error = std::make_exception_ptr(OutcomeUnknown{"the handler was cancelled"});
    co_return to_send(current.failure(error), Response{}, request);
  }
}

}  // namespace detail

/// Makes `handler` take effect once for each caller's key, or for each token. The handler takes the request,
/// then the transaction if it is marked `in_transaction`, then `Attempt&` if it likes. The result is a
/// function from a Request to what the handler returns: a Response, or a `boost::asio::awaitable` of one.
template <RoutePolicy P, CallerOf<Request> Caller, std::move_constructible H>
[[nodiscard]] auto guard(const P& policy, Caller caller_of, H handler, RouteOptions options = {}) {
  using Guarded = detail::Guarded<P, Caller, H>;
  const auto guarded = std::make_shared<const Guarded>(
      Guarded{Route{policy, std::move(options)}, std::move(caller_of), std::move(handler)});
  if constexpr (detail::IsCoroutine<H>) {
    return [guarded](Request request) { return detail::co_serve(guarded, std::move(request)); };
  } else {
    return [guarded](const Request& request) { return guarded->serve(request); };
  }
}

}  // namespace idem::http::beast

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
