#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include <idem/core/text.hpp>
#include <idem/protocol/outcome.hpp>
#include <idem/store/in_place.hpp>

namespace idem {

/// What an Event reports. The first seven are the statuses.
enum class EventKind {
  executed,
  replayed,
  in_progress,
  mismatch,
  in_doubt,
  rejected,
  not_replayable,
  failed,        ///< A handler reported that nothing took effect.
  lease_lost,    ///< A holder was superseded, or could not renew in time.
  not_recorded,  ///< A handler ran, but the store did not confirm how it ended.
  store_error,   ///< A store call failed, or a record was unreadable.
};

/// How many kinds of event there are.
inline constexpr std::size_t event_kind_count = static_cast<std::size_t>(EventKind::store_error) + 1;

/// The enumerator's name.
constexpr std::string_view to_string(EventKind kind) {
  if (kind < EventKind::failed) return to_string(static_cast<Status>(kind));
  constexpr std::array names{"failed", "lease_lost", "not_recorded", "store_error"};
  return names.at(static_cast<std::size_t>(kind) - static_cast<std::size_t>(EventKind::failed));
}

/// Something that a policy did or met. The views last only as long as the hook's call.
struct Event {
  EventKind kind;
  std::string_view scope;
  /// As `Key::str` spells it, so it is safe in a log line. It never holds a token.
  std::string_view key;
  /// The cause, if there is one.
  std::string_view detail;
};

/// Called on the thread where an event happens, which may be a background one. What it throws is dropped.
using EventHook = std::function<void(const Event&)>;

namespace detail {

/// Sends one policy's events to its hook.
struct Reporter {
  void operator()(EventKind kind, std::string_view stored_key, std::string_view detail = {}) const noexcept {
    if (hook) [[unlikely]]
      deliver(kind, stored_key.substr(prefix_size), detail);
  }
  void operator()(Status status, std::string_view stored_key) const noexcept {
    (*this)(static_cast<EventKind>(status), stored_key);
  }

  void operator()(EventKind kind, const SplitKey& key, std::string_view detail = {}) const noexcept {
    if (hook) [[unlikely]]
      deliver(kind, key.rest, detail);
  }

  IDEM_APART void deliver(EventKind kind, std::string_view key, std::string_view detail) const noexcept {
    try {
      hook({kind, scope, key, detail});
    } catch (...) {  // NOLINT(bugprone-empty-catch): a broken logger must not change what became of a payment
    }
  }

  std::string scope;
  std::size_t prefix_size = 0;
  EventHook hook;
};

}  // namespace detail
}  // namespace idem

template <>
struct fmt::formatter<idem::EventKind> : idem::detail::ToStringFormatter {};
