#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>

#ifdef _WIN32
#include <winsock2.h>
#else
#include <poll.h>
#endif

#include <idem/core/gamble.hpp>
#include <idem/core/time.hpp>

namespace idem::detail {

using SocketHandle = decltype(pollfd::fd);

/// Whether one of `events` (POLLIN, POLLOUT), a hang-up or an error comes by the deadline. It looks at least
/// once: a process that was paused past its deadline may find the reply waiting.
inline bool sleep_on_socket(SocketHandle socket, short events,
                            std::chrono::steady_clock::time_point deadline) noexcept {
  for (pollfd watched{socket, events, 0};;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now()).count();
    const auto timeout = static_cast<int>(std::clamp<decltype(+left)>(left, 0, INT_MAX));
#ifdef _WIN32
    const int ready = WSAPoll(&watched, 1, timeout);
#else
    const int ready = poll(&watched, 1, timeout);
#endif
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

inline bool is_ready(SocketHandle socket, short events) noexcept {
  return sleep_on_socket(socket, events, {});
}

/// When threads of this process were last seen waiting for servers at the same time.
inline std::atomic<Duration> last_crowd{Duration::min()};

inline void note_crowd() noexcept { last_crowd.store(monotonic_now(), std::memory_order_relaxed); }

/// `sleep_on_socket`, after a short busy wait if the server has been answering that soon: waking from sleep
/// would be half of such a round trip. In a crowd, the processor is better left to the other threads.
inline bool wait_for_socket(SocketHandle socket, short events,
                            std::chrono::steady_clock::time_point deadline) noexcept {
  using namespace std::chrono_literals;
  static std::atomic<unsigned> waiting{0};
  thread_local Gamble quick_replies;
  if (waiting.fetch_add(1, std::memory_order_relaxed) != 0) note_crowd();
  const bool alone = last_crowd.load(std::memory_order_relaxed) < monotonic_now() - 10ms;
  const bool ready = (alone && quick_replies.spin_until(100us, [&] { return is_ready(socket, events); })) ||
                     sleep_on_socket(socket, events, deadline);
  waiting.fetch_sub(1, std::memory_order_relaxed);
  return ready;
}

}  // namespace idem::detail
