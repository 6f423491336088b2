#pragma once

#ifdef _WIN32
#include <winsock2.h>
#else
#include <fcntl.h>
#include <sys/socket.h>
#endif

#include <idem/stores/net/wait.hpp>

namespace idem::detail::sql {

/// A server says nothing to an idle connection but goodbye.
inline bool is_quiet(SocketHandle socket) noexcept { return !is_ready(socket, POLLIN); }

/// A program that inherited the socket would keep a dead process's transaction open.
inline void close_on_exec([[maybe_unused]] SocketHandle socket) noexcept {
#ifndef _WIN32
  fcntl(socket, F_SETFD, FD_CLOEXEC);
#endif
}

/// Has the server roll back, and the socket's owner fail at its next call and not read a late reply.
inline void hang_up(SocketHandle socket) noexcept {
  constexpr int both_ways = 2;
  shutdown(socket, both_ways);
}

}  // namespace idem::detail::sql
