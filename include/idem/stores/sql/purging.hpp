#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include <idem/stores/net/wait.hpp>
#include <idem/stores/sql/errors.hpp>
#include <idem/stores/sql/patience.hpp>
#include <idem/stores/sql/purge_schedule.hpp>

namespace idem::detail::sql {

/// A pool's connection to a server, which may be given back while the server works on a purge. That commits
/// by itself, and whoever takes the connection next reads the reply.
template <class Connection>
class Purging : public Connection {
 public:
  using Connection::Connection;

  /// Gives the number of rows deleted.
  std::size_t purge() {
    this->start_purge();
    return this->finish_purge();
  }

  /// A purge that has not answered by `deadline` costs the connection, rather than a caller's time.
  void leave_purging(PurgeSchedule& schedule, Instant deadline) {
    this->start_purge();
    schedule_ = &schedule;
    purge_deadline_ = deadline;
  }

  /// Whether `wake` would have to wait.
  [[nodiscard]] bool busy() const noexcept {
    return schedule_ != nullptr && steady_now() < purge_deadline_ && !is_ready(this->socket(), POLLIN);
  }

  bool wake() noexcept {
    if (PurgeSchedule* const schedule = std::exchange(schedule_, nullptr)) {
      const bool answered =
          sleep_on_socket(this->socket(), POLLIN, std::min(purge_deadline_, this->deadline()));
      if (!answered || !attempt([&] { schedule->note_purged(this->finish_purge()); }) || !reusable())
        return false;
    }
    return Connection::wake();
  }

  [[nodiscard]] bool reusable() const noexcept { return schedule_ != nullptr || Connection::reusable(); }

 private:
  /// Set while a purge's reply is unread.
  PurgeSchedule* schedule_ = nullptr;
  Instant purge_deadline_;
};

}  // namespace idem::detail::sql
