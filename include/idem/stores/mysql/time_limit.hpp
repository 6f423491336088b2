#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>

#include <mysql.h>

#include <idem/stores/sql/patience.hpp>
#include <idem/stores/sql/socket.hpp>

namespace idem::detail::mysql {

/// While it lives, the driver waits on `connection` no later than a deadline. The driver's own timeouts are
/// fixed at connecting, and would cut a handler's long statements short.
class TimeLimit {
 public:
  TimeLimit(MYSQL* connection, sql::Instant deadline) noexcept : connection_(connection) {
    current_deadline = deadline;
    mysql_optionsv(connection, MARIADB_OPT_IO_WAIT, &wait);
    // The TLS library blocks on the socket, and the driver gets to ask `wait` only once that has timed out.
    encrypted_ = mysql_get_ssl_cipher(connection) != nullptr;
    if (!encrypted_) return;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - sql::steady_now());
    usual_.fill(timeout_of(std::max(left, std::chrono::milliseconds{1})));
    swap_socket_timeouts();
  }
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;
  ~TimeLimit() {
    mysql_optionsv(connection_, MARIADB_OPT_IO_WAIT, nullptr);
    if (encrypted_) swap_socket_timeouts();
  }

 private:
#ifdef _WIN32
  using Timeout = DWORD;
  using Size = int;
  static Timeout timeout_of(std::chrono::milliseconds span) noexcept {
    return static_cast<DWORD>(span.count());
  }
#else
  using Timeout = timeval;
  using Size = socklen_t;
  static Timeout timeout_of(std::chrono::milliseconds span) noexcept {
    return {static_cast<time_t>(span.count() / 1000), static_cast<suseconds_t>(span.count() % 1000 * 1000)};
  }
#endif

  static int wait(my_socket socket, my_bool reading, int /*timeout*/) noexcept {
    return wait_for_socket(socket, reading != 0 ? POLLIN : POLLOUT, current_deadline) ? 1 : 0;
  }

  void swap_socket_timeouts() noexcept {
    const my_socket socket = mysql_get_socket(connection_);
    for (std::size_t i = 0; const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      const Timeout wanted = usual_[i];
      Size size = sizeof wanted;
      getsockopt(socket, SOL_SOCKET, option, reinterpret_cast<char*>(&usual_[i++]), &size);
      setsockopt(socket, SOL_SOCKET, option, reinterpret_cast<const char*>(&wanted), size);
    }
  }

  static inline thread_local sql::Instant current_deadline;
  MYSQL* connection_;
  bool encrypted_ = false;
  std::array<Timeout, 2> usual_{};
};

}  // namespace idem::detail::mysql
