#pragma once

// The steps that plain writes, batches and transactions share.

#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>

#include <idem/stores/sql/errors.hpp>
#include <idem/stores/sql/source.hpp>

namespace idem::detail::sql {

template <Source S>
std::optional<Entry> read(S& source, std::string_view key) {
  Database::check_key(key);
  const Patience patience = Patience::of(source.database().options());
  try {
    return source.reader(patience)->get(key);
  } catch (const ConnectionLost&) {
    // An idle connection can die without a sign, and a read is safe to repeat.
    if (patience.spent()) throw;
    return source.reader(patience)->get(key);
  }
}

/// Gives what `work` makes of a writer's connection, once that is final. If the database rolls the work back
/// to break a deadlock, it runs again, unless the transaction was the application's.
template <Source S, class Work>
auto with_writer(S& source, const Patience& patience, const Work& work) {
  for (;;) {
    try {
      auto lease = source.writer(patience, Purpose::write);
      auto result = work(*lease);
      lease.settle();
      return result;
    } catch (const TransactionAborted&) {
      if (S::is_joined || patience.spent()) throw;
    }
  }
}

/// Deletes expired rows, if it is time to. A failure is left for the caller's own write to meet and report.
template <Source S>
void purge_if_due(S& source, Patience patience) {
  if constexpr (S::is_joined && !S::has_one_writer) {
    // In the application's transaction, the deleted rows would stay locked until it ends.
    purge_if_due(source.owner(), patience);
  } else if (!renewing_leases && !source.database().held_by_this_thread()) {
    PurgeSchedule& schedule = source.database().purge_schedule();
    std::size_t batches = schedule.take_due();
    if (batches == 0) return;
    // The caller's write must have time left.
    const Duration span = std::min<Duration>(source.database().options().timeout / 4, longest_wait);
    patience.deadline = steady_now() + span;
    const auto purge = [&](auto& connection) { return schedule.note_purged(connection.purge()); };
    attempt([&] {
      for (; batches > 0 && !patience.spent(); --batches) {
        if constexpr (!S::has_one_writer) {
          // Only the last, so that purging keeps pace with a writer of large batches. The caller may need one
          // of the purge's rows, and must then outwait its lock.
          if (batches == 1 && schedule.finds_many() && patience.lock_wait >= std::chrono::seconds{1})
            return source.leave_purging(patience, span);
        }
        if (!with_writer(source, patience, purge)) return;
      }
    });
  }
}

/// Checks `write`, and answers it if that takes no writer: a replay must not queue behind a handler.
template <Source S>
std::optional<PutResult> answer_early(S& source, const Write& write, const Patience& patience) {
  source.database().check_writable(write.key);
  if constexpr (S::has_one_writer && !S::is_joined) {
    if (write.expected == absent) {
      if (auto entry = source.reader(patience)->get(write.key)) return PutResult::conflict(std::move(entry));
    }
  }
  purge_if_due(source, patience);
  return std::nullopt;
}

template <Source S>
PutResult put(S& source, const Write& write, const Patience& patience) {
  if (auto answer = answer_early(source, write, patience)) return std::move(*answer);
  PutResult result = with_writer(source, patience, [&](auto& connection) { return connection.put(write); });
  if (result) source.database().purge_schedule().count(write);
  return result;
}

}  // namespace idem::detail::sql
