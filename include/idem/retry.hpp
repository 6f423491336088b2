#pragma once

// The client's half: one request id, sent again until an answer settles the operation.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

#include <idem/core/backoff.hpp>
#include <idem/core/error.hpp>
#include <idem/core/random.hpp>
#include <idem/protocol/scheduler.hpp>
#include <idem/protocol/settings.hpp>
#include <idem/retry/advice.hpp>
#include <idem/retry/http.hpp>

namespace idem {

/// Settings of `retry`.
struct RetryOptions {
  int max_tries = 12;
  /// No try starts later than this after the first. Keep it below the server's retention.
  Duration timeout = std::chrono::seconds{60};
  /// Pauses double from the first to the longest, and each is cut at random by up to half.
  Duration first_pause = std::chrono::milliseconds{100};
  Duration max_pause = std::chrono::seconds{10};
  /// The id to send in place of a new one. It may have been sent before, so the operation starts in doubt.
  std::optional<std::string> request_id{};
  /// Ends a pause, and prevents further tries.
  std::stop_token stop{};
  /// Replaces the clock and the pauses, in tests.
  Scheduler* scheduler = nullptr;
};

/// Thrown by the function given to `retry`, to say that its request never left.
class NotSent : public Error {
 public:
  using Error::Error;
};

/// The tries have ended, and one may have taken effect. Ask again later with the same id.
class RequestInDoubt : public OutcomeUnknown {
 public:
  RequestInDoubt(const std::string& request_id, int tries)
      : OutcomeUnknown(
            fmt::format("idem: request {} may or may not have taken effect (tries: {})", request_id, tries)),
        request_id_(std::make_shared<const std::string>(request_id)) {}

  [[nodiscard]] const std::string& request_id() const noexcept { return *request_id_; }

 private:
  /// Shared, since copying an exception must not throw.
  std::shared_ptr<const std::string> request_id_;
};

/// The tries of one operation. It neither sends nor sleeps, so an asynchronous client can drive it too.
class Retries {
 public:
  explicit Retries(RetryOptions options = {})
      : options_(std::move(options)),
        request_id_(options_.request_id ? *options_.request_id : new_request_id()),
        in_doubt_(options_.request_id.has_value()) {
    if (request_id_.empty()) throw InvalidArgument("idem: the request id is empty");
    if (options_.max_tries < 1) throw InvalidArgument("idem: max_tries must be positive");
    detail::require_not_negative("timeout", options_.timeout);
    detail::require_positive("first_pause", options_.first_pause);
    detail::require_positive("max_pause", options_.max_pause);
  }

  /// The id to send with every try.
  [[nodiscard]] const std::string& request_id() const noexcept { return request_id_; }

  /// The pause to make before the next try; none if the last try's answer is the one to go by.
  /// Throws RequestInDoubt if there will be no more tries and one may have taken effect.
  [[nodiscard]] std::optional<Duration> after(const RetryAdvice& advice) {
    ++tries_;
    if (advice.result == TryResult::settled) return std::nullopt;
    in_doubt_ |= advice.result == TryResult::unknown;
    const Duration left = std::min(options_.timeout, detail::longest_span) - (now() - start_);
    const Duration asked = std::max(advice.retry_after, Duration::zero());
    if (advice.result == TryResult::refused || tries_ >= options_.max_tries || asked >= left) {
      give_up();
      return std::nullopt;
    }
    // On top of what the server asked for, or all the clients that it turned away would come back at once.
    return asked + std::min(backoff_.next(), left - asked);
  }

  /// Ends the tries early. Throws RequestInDoubt if one may have taken effect.
  void give_up() const {
    if (!in_doubt_) return;
    if (std::current_exception()) std::throw_with_nested(RequestInDoubt{request_id_, tries_});
    throw RequestInDoubt{request_id_, tries_};
  }

 private:
  [[nodiscard]] Duration now() const noexcept {
    return options_.scheduler != nullptr ? options_.scheduler->now() : detail::monotonic_now();
  }

  RetryOptions options_;
  std::string request_id_;
  bool in_doubt_;
  int tries_ = 0;
  Duration start_ = now();
  detail::Backoff backoff_{options_.first_pause, options_.max_pause};
};

namespace detail {

inline TryResult result_of(const std::exception_ptr& error) noexcept {
  return holds<NotSent>(error) ? TryResult::not_applied : TryResult::unknown;
}

/// Pauses and gives true if there is to be another try.
inline bool await_next_try(Retries& retries, const RetryAdvice& advice, const RetryOptions& options) {
  const std::optional<Duration> pause = retries.after(advice);
  if (!pause) return false;
  if (options.scheduler != nullptr) {
    options.scheduler->sleep_for(*pause);
  } else {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any{}.wait_for(lock, options.stop, *pause, [] { return false; });
  }
  if (!options.stop.stop_requested()) return true;
  retries.give_up();
  return false;
}

}  // namespace detail

/// Calls `send(request_id)`, always with the same id, until `judge` finds that an answer settles the
/// operation, and gives that answer. If the tries end first, it throws RequestInDoubt, which is an
/// OutcomeUnknown; or, if none of them can have taken effect, passes on the last answer or exception.
template <std::invocable<const std::string&> Send, class Judge,
          class Answer = std::remove_cvref_t<std::invoke_result_t<Send&, const std::string&>>>
  requires std::is_invocable_r_v<RetryAdvice, Judge&, const Answer&>
Answer retry(Send&& send, Judge&& judge, const RetryOptions& options = {}) {
  for (Retries retries{options};;) {
    std::optional<Answer> answer;
    RetryAdvice advice;
    try {
      advice = std::invoke(judge, std::as_const(answer.emplace(std::invoke(send, retries.request_id()))));
    } catch (const std::exception&) {
      // An answer that cannot be judged shows only that the request arrived somewhere.
      const TryResult result = answer ? TryResult::unknown : detail::result_of(std::current_exception());
      if (detail::await_next_try(retries, {result}, options)) continue;
      throw;
    }
    if (!detail::await_next_try(retries, advice, options)) return std::move(*answer);
  }
}

}  // namespace idem
