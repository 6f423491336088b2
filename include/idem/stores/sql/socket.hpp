#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>

#ifdef _WIN32
#include <winsock2.h>
#else
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#endif

#include <idem/stores/sql/patience.hpp>

namespace idem::detail::sql {

using Socket = decltype(pollfd::fd);

/// Whether one of `events` (POLLIN, POLLOUT), a hang-up or an error comes by the deadline.
inline bool wait_for_socket(Socket socket, short events, Instant deadline) noexcept {
  for (pollfd watched{socket, events, 0};;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_now()).count();
    const auto timeout = static_cast<int>(std::clamp<decltype(+left)>(left, 0, INT_MAX));
#ifdef _WIN32
    const int ready = WSAPoll(&watched, 1, timeout);
#else
    const int ready = poll(&watched, 1, timeout);
#endif
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

/// A server says nothing to an idle connection but goodbye.
inline bool is_quiet(Socket socket) noexcept { return !wait_for_socket(socket, POLLIN, steady_now()); }

/// A program that inherited the socket would keep a dead process's transaction open.
inline void close_on_exec([[maybe_unused]] Socket socket) noexcept {
#ifndef _WIN32
  fcntl(socket, F_SETFD, FD_CLOEXEC);
#endif
}

/// Has the server roll back, and the socket's owner fail at its next call and not read a late reply.
inline void hang_up(Socket socket) noexcept {
  constexpr int both_ways = 2;
  shutdown(socket, both_ways);
}

}  // namespace idem::detail::sql
