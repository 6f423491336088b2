#pragma once

// libpq keeps no code for a connection's last failure, and the handler's results are the handler's own.

#include <string_view>

#include <libpq-events.h>

#include <idem/stores/postgres/wire.hpp>

namespace idem::detail::postgres {

inline int note_failure(PGEventId event, void* details, void* /*unused*/) noexcept {
  if (event != PGEVT_RESULTCREATE) return 1;
  const auto& [connection, result] = *static_cast<PGEventResultCreate*>(details);
  const std::string_view state = field(result, PG_DIAG_SQLSTATE);
  // 25P02 only says that an earlier statement failed.
  if (!state.empty() && state != "25P02") {
    PQsetInstanceData(connection, note_failure, asks_for_retry(state) ? connection : nullptr);
  }
  return 1;
}

/// Starts to note why statements fail. It owns nothing, and a second call changes nothing.
inline void watch_failures(PGconn* connection) noexcept {
  PQregisterEventProc(connection, note_failure, "idem", nullptr);
}

/// Whether the last failure was a deadlock or a serialization failure.
inline bool failure_asks_for_retry(const PGconn* connection) noexcept {
  return PQinstanceData(connection, note_failure) != nullptr;
}

}  // namespace idem::detail::postgres
