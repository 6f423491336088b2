#pragma once

// Handlers, hooks and checks for tests that make guarded calls.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <idem/protocol/event.hpp>
#include <idem/testing/conformance/probe.hpp>

#include "support/catch.hpp"

/// Checks that `expression` throws a `Type` whose message holds `words`.
#define CHECK_REFUSED(expression, Type, words)                                           \
  CHECK_THAT(::idem::test::message_thrown<Type>([&] { static_cast<void>(expression); }), \
             Catch::Matchers::ContainsSubstring(words))

namespace idem::test {

using detail::conformance::in_parallel;

/// The message of the E that `call` throws; empty if it throws nothing.
template <class E>
std::string message_thrown(const std::function<void()>& call) {
  try {
    call();
  } catch (const E& error) {
    return error.what();
  }
  return {};
}

/// A handler that counts its runs, and answers "run 1", "run 2" and so on.
struct Effect {
  std::string operator()() { return "run " + std::to_string(++runs); }

  std::atomic<int> runs{0};
};

/// What `throws` throws.
struct Declined : std::runtime_error {
  Declined() : std::runtime_error("declined") {}
};

/// A handler that fails.
inline std::string throws() { throw Declined{}; }
/// A handler that cannot tell whether it took effect.
inline std::string times_out() { throw OutcomeUnknown{"the bank timed out"}; }

/// Keeps the events of the policies that are given its `hook`.
class EventLog {
 public:
  struct Line {
    EventKind kind;
    std::string scope;
    std::string key;
    std::string detail;
  };

  EventHook hook() {
    return [this](const Event& event) {
      const std::lock_guard lock{mutex_};
      lines_.push_back(
          {event.kind, std::string{event.scope}, std::string{event.key}, std::string{event.detail}});
    };
  }

  std::vector<Line> lines() const {
    const std::lock_guard lock{mutex_};
    return lines_;
  }

  std::ptrdiff_t count(EventKind kind) const {
    const std::vector<Line> all = lines();
    return std::count_if(all.begin(), all.end(), [&](const Line& line) { return line.kind == kind; });
  }

  /// The kinds since the last call, with a space between them.
  std::string take() {
    const std::lock_guard lock{mutex_};
    std::string kinds;
    for (const Line& line : lines_) kinds.append(kinds.empty() ? "" : " ").append(to_string(line.kind));
    lines_.clear();
    return kinds;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Line> lines_;
};

}  // namespace idem::test
