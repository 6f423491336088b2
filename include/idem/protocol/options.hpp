#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>

#include <idem/core/time.hpp>
#include <idem/protocol/event.hpp>

namespace idem {

class Scheduler;

/// What a caller does when an earlier attempt may or may not have taken effect.
enum class OnDoubt {
  refuse,  ///< Answer `in_doubt`.
  rerun,   ///< Run the handler again. Only for handlers that are safe to repeat.
};

/// What a handler's exception says, other than OutcomeUnknown.
enum class OnException {
  failed,    ///< Nothing took effect; a retry runs.
  in_doubt,  ///< It may have taken effect.
};

/// How long a holder may stay silent, unless a policy's options say otherwise.
inline constexpr Duration default_lease = std::chrono::seconds{30};
/// The largest result or value that is stored, unless a policy's options say otherwise.
inline constexpr std::size_t default_max_result_bytes = std::size_t{4} << 20;
/// The longest name of a scope.
inline constexpr std::size_t max_scope_bytes = 100;
/// The longest trace id, operation, note or step name.
inline constexpr std::size_t max_label_bytes = 1024;

/// Settings of a RequestIdRegistry. The other policies' options give the same names the same meaning.
struct Options {
  /// How long a record is kept after its last change.
  Duration retention = std::chrono::hours{24};
  /// How long a holder may stay silent before its key is in doubt. Leases renew by themselves.
  Duration lease = default_lease;
  /// How long a duplicate waits for the running call's result.
  Duration wait{};
  OnDoubt on_doubt = OnDoubt::refuse;
  OnException on_exception = OnException::failed;
  /// A larger result reaches the first caller only; duplicates get `not_replayable`.
  std::size_t max_result_bytes = default_max_result_bytes;
  EventHook on_event{};
  /// Replaces the background thread and the caller's clock, in tests. It must outlive the policy.
  Scheduler* scheduler = nullptr;
};

/// Settings of one call.
struct CallOptions {
  /// Shown by `inspect` while the record is unfinished.
  std::string_view trace_id{};
  /// Shown by `inspect` for as long as the record is kept.
  std::string_view operation{};
  std::string_view note{};
  /// Replaces the policy's `wait`.
  std::optional<Duration> wait{};
};

}  // namespace idem
