#pragma once

// A guarded route that knows no framework. httplib.hpp and beast.hpp are built on it.

#include <concepts>
#include <exception>
#include <functional>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include <idem/http/admission.hpp>
#include <idem/http/recording.hpp>

namespace idem::http {

/// What to send.
struct [[nodiscard]] Answer {
  Response response;
  /// It is what the handler has just returned, cookies included; otherwise it is a replay or a problem.
  bool from_handler = false;
};

namespace detail {

/// What an adapter makes of its framework's response. The handler has taken effect by now, so running out of
/// memory must not pass for its failure.
template <std::invocable Convert>
Response converted(int status, const Convert& convert) noexcept {
  try {
    return convert();
  } catch (const std::bad_alloc&) {
    return {.status = status, .streamed = true};
  }
}

/// One request's way through a route, in steps that synchronous and coroutine adapters share.
template <RoutePolicy P>
class Exchange {
 public:
  Exchange(const P& policy, const RouteOptions& options) noexcept : policy_(policy), options_(options) {}

  /// Gives an answer if the request is turned away. A handler that takes an attempt or a transaction
  /// `needs_claim`, so a request without a key gets one that nobody else has.
  template <std::invocable Caller>
  std::optional<Answer> admit(const Request& request, const Caller& name_caller, bool needs_claim) {
    try {
      const auto named = name_caller();
      try {
        const auto caller = known(named);
        std::optional<std::string> key = key_of<P>(request, options_);
        if (!key && needs_claim) key = Token::random().str();
        if (key) ticket_.emplace(caller, *key, request, options_);
        return std::nullopt;
      } catch (const BadRequest& refusal) {
        return answer(problem(refusal.kind(), refusal.what()));
      }
    } catch (...) {
      return failure(std::current_exception());
    }
  }

  /// None for a request without a key, which runs unguarded.
  [[nodiscard]] const std::optional<Ticket<P>>& ticket() const noexcept { return ticket_; }

  void handler_starts() noexcept { in_handler_ = true; }

  /// Keeps the handler's response for the first caller, and gives what duplicates will get.
  Recording handler_returned(Response&& response, Attempt& attempt) {
    in_handler_ = false;
    own_ = std::move(response);
    if (is_retryable(own_.status)) attempt.fail(fmt::format("the handler answered {}", own_.status));
    try {
      return {attempt.failure() || own_.streamed ? std::string{} : encode(own_, options_.secret_headers)};
    } catch (const std::bad_alloc&) {
      return {};
    }
  }

  Answer answer(const Outcome<Recording>& outcome) {
    switch (outcome.status()) {
      case Status::executed:
        return {std::move(own_), true};
      case Status::replayed:
        return replay(outcome.value());
      case Status::in_progress:
        return answer(problem(ProblemKind::in_progress));
      case Status::mismatch:
        return answer(problem(ProblemKind::mismatch));
      case Status::rejected:
        return answer(problem(ProblemKind::token_rejected));
      case Status::not_replayable:
        return answer(problem(ProblemKind::not_replayable));
      case Status::in_doubt:
        break;
    }
    return answer(problem(ProblemKind::in_doubt));
  }

  /// Frameworks tend to show an exception's text to the client, so none is let through to them.
  Answer failure(const std::exception_ptr& error) const {
    if (!error) throw;  // The thread is being cancelled.
    try {
      if (options_.on_error) options_.on_error(error);
    } catch (...) {  // A broken logger must not change the answer.
    }
    return answer(problem(kind_of(error)));
  }

 private:
  [[nodiscard]] ProblemKind kind_of(const std::exception_ptr& error) const noexcept {
    using idem::detail::holds;
    if (in_handler_) {
      const bool doubt = idem::detail::means_doubt(error, policy_.ledger()->settings().on_exception);
      return doubt ? ProblemKind::in_doubt : ProblemKind::failed;
    }
    // Outside the handler, OutcomeUnknown is a commit that went unanswered, which a retry settles.
    const bool store =
        holds<StoreError>(error) || holds<UnreadableRecord>(error) || holds<OutcomeUnknown>(error);
    return store ? ProblemKind::unavailable : ProblemKind::failed;
  }

  static Answer replay(const Recording& recording) {
    Response response = decode(recording.bytes);
    response.headers.push_back({std::string{replayed_header}, "true"});
    return {std::move(response)};
  }

  Answer answer(const Problem& refusal) const {
    Response response = options_.render(refusal);
    if (!options_.documentation.empty())
      response.headers.push_back({"Link", fmt::format(R"(<{}>; rel="describedby")", options_.documentation)});
    return {std::move(response)};
  }

  const P& policy_;
  const RouteOptions& options_;
  std::optional<Ticket<P>> ticket_;
  Response own_;
  bool in_handler_ = false;
};

/// Calls `function` with `first`, and with the attempt only if it needs one.
template <class F, class... First>
auto call_handler(F& function, Attempt& attempt, First&... first) {
  if constexpr (std::invocable<F&, First&...>) {
    return function(first...);
  } else {
    static_assert(std::invocable<F&, First&..., Attempt&>,
                  "after its framework's arguments, a handler takes the transaction if it is marked "
                  "in_transaction, and then idem::Attempt& or nothing");
    return function(first..., attempt);
  }
}

inline RouteOptions checked(RouteOptions options) {
  const auto is_one_word = [](std::string_view text) {
    return printable(text) && text.find_first_of(" <>\"") == std::string_view::npos;
  };
  if (options.header.empty() || !is_one_word(options.header))
    throw InvalidArgument("idem: a route's `header` must be the name of a header");
  if (same_name(options.header, options.trace_header)) {
    throw InvalidArgument(
        "idem: a route's `header` must not be its `trace_header`: a proxy gives each retry a new trace id");
  }
  if (!is_one_word(options.documentation))
    throw InvalidArgument("idem: a route's `documentation` must be a URL");
  if (!options.render) throw InvalidArgument("idem: a route's `render` is empty");
  return options;
}

}  // namespace detail

/// A policy and the settings of one route. Any thread may use it.
template <RoutePolicy P>
class Route {
 public:
  explicit Route(P policy, RouteOptions options = {})
      : policy_(std::move(policy)), options_(detail::checked(std::move(options))) {}

  /// Answers a request. `handler` returns a Response, and takes nothing or `Attempt&`; if it is marked
  /// `in_transaction`, the transaction comes first.
  template <CallerOf<Request> Caller, class H>
  Answer serve(const Request& request, Caller&& caller_of, H&& handler) const {
    constexpr bool plain = std::invocable<H&>;
    detail::Exchange<P> current = exchange();
    if (auto refusal = current.admit(request, [&] { return std::invoke(caller_of, request); }, !plain))
      return std::move(*refusal);
    try {
      if constexpr (plain) {
        if (!current.ticket()) {
          current.handler_starts();
          return {handler(), true};
        }
      }
      return current.answer(run(current, handler));
    } catch (...) {
      return current.failure(std::current_exception());
    }
  }

  /// For idem's own adapters.
  [[nodiscard]] detail::Exchange<P> exchange() const noexcept { return {policy_, options_}; }
  [[nodiscard]] const P& policy() const noexcept { return policy_; }

 private:
  template <class H>
  Outcome<detail::Recording> run(detail::Exchange<P>& current, H& handler) const {
    const auto body = [&](Attempt& attempt, auto&... transaction) -> detail::Recording {
      current.handler_starts();
      return current.handler_returned(
          detail::call_handler(detail::function_of(handler), attempt, transaction...), attempt);
    };
    if constexpr (detail::is_in_transaction<std::remove_const_t<H>>) {
      // With a deduced return type the handler would be instantiated inside a concept check, where clang 19
      // leaves out the virtual functions of the templates that it uses, and the program fails to link.
      return current.ticket()->apply([&](auto&... arguments) { return policy_.transact(arguments...); },
                                     [&](auto& transaction, Attempt& attempt) -> detail::Recording {
                                       return body(attempt, transaction);
                                     });
    } else {
      return current.ticket()->apply([&](auto&... arguments) { return policy_.run(arguments...); },
                                     [&](Attempt& attempt) { return body(attempt); });
    }
  }

  P policy_;
  RouteOptions options_;
};

}  // namespace idem::http
