#pragma once

// hiredis connects. Its own reads and writes raise SIGPIPE and time out per system call, so they are not
// used.

#include <cerrno>
#include <chrono>
#include <future>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <idem/stores/net/wait.hpp>
#include <idem/stores/redis/endpoint.hpp>
#include <idem/stores/redis/link.hpp>

namespace idem::redis::detail {

inline bool is_ip_address(const std::string& host) noexcept {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 || inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

/// A connected socket whose every operation ends by a deadline. Failures throw Unavailable.
class Socket {
 public:
  Socket(const Endpoint& endpoint, Deadline deadline) : name_("Redis at " + to_string(endpoint)) {
    const bool needs_lookup = !endpoint.is_path() && !is_ip_address(endpoint.host);
    context_ = needs_lookup ? connect_aside(endpoint, deadline) : connect(endpoint, deadline);
    if (context_ == nullptr) throw std::bad_alloc{};
    if (context_->err != 0) fail(fmt::format("cannot be reached: {}", static_cast<char*>(context_->errstr)));
    fcntl(context_->fd, F_SETFD, FD_CLOEXEC);
    fcntl(context_->fd, F_SETFL, O_NONBLOCK);
    if (!endpoint.is_path()) redisEnableKeepAlive(context_.get());
  }

  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// True if there is something to read, or the peer has closed.
  [[nodiscard]] bool readable() const noexcept { return idem::detail::is_ready(context_->fd, POLLIN); }

  void send(std::string_view bytes, Deadline deadline) {
    while (!bytes.empty()) {
      const ssize_t sent = ::send(context_->fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (sent >= 0) {
        bytes.remove_prefix(static_cast<std::size_t>(sent));
      } else {
        fail_unless_blocked();
        await(POLLOUT, deadline);
      }
    }
  }

  /// At least one byte, in `buffer`.
  std::string_view receive(std::span<char> buffer, Deadline deadline) {
    while (true) {
      await(POLLIN, deadline);
      const ssize_t count = ::recv(context_->fd, buffer.data(), buffer.size(), 0);
      if (count > 0) return {buffer.data(), static_cast<std::size_t>(count)};
      if (count == 0) fail("closed the connection");
      fail_unless_blocked();
    }
  }

 private:
  using Context = Owned<redisContext, redisFree>;

  static Context connect(const Endpoint& endpoint, Deadline deadline) {
    const auto limit = whole_milliseconds(deadline.left());
    const timeval timeout{limit / 1000, static_cast<suseconds_t>(limit % 1000 * 1000)};
    return Context{endpoint.is_path()
                       ? redisConnectUnixWithTimeout(endpoint.host.c_str(), timeout)
                       : redisConnectWithTimeout(endpoint.host.c_str(), endpoint.port, timeout)};
  }

  /// Nothing interrupts a name lookup, so it runs on a thread that the caller can leave behind.
  Context connect_aside(const Endpoint& endpoint, Deadline deadline) const {
    std::packaged_task<Context()> task{[endpoint, deadline] { return connect(endpoint, deadline); }};
    std::future<Context> context = task.get_future();
    std::thread{std::move(task)}.detach();
    if (context.wait_for(deadline.left()) != std::future_status::ready) fail("cannot be reached in time");
    return context.get();
  }

  void await(short event, Deadline deadline) const {
    if (!idem::detail::wait_for_socket(context_->fd, event,
                                       std::chrono::steady_clock::now() + deadline.left()))
      fail("did not answer in time");
  }

  void fail_unless_blocked() const {
    if (errno != EAGAIN && errno != EINTR) fail("was cut off: " + std::generic_category().message(errno));
  }

  [[noreturn]] void fail(const std::string& what) const { throw Unavailable(name_ + ' ' + what); }

  std::string name_;
  Context context_;
};

}  // namespace idem::redis::detail
