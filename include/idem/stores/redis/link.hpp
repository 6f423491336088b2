#pragma once

// The seam between what idem says to a server and how the bytes get there.

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hiredis/hiredis.h>

#include <idem/core/error.hpp>
#include <idem/core/time.hpp>

namespace idem {

/// A command's name and arguments.
using RedisCommand = std::vector<std::string_view>;

/// Lets a unique_ptr own a hiredis reply.
struct FreeRedisReply {
  void operator()(redisReply* reply) const noexcept { freeReplyObject(reply); }
};

/// A reply as hiredis parsed it.
using RedisReply = std::unique_ptr<redisReply, FreeRedisReply>;

/// Sends the commands in order on one connection, and gives one reply for each, error replies included.
/// It throws if the connection fails, and never sends a command twice.
using RedisExchange = std::function<std::vector<RedisReply>(std::span<const RedisCommand>)>;

namespace redis::detail {

using idem::detail::monotonic_now;

/// The monotonic time at which a call gives up.
class Deadline {
 public:
  explicit Deadline(Duration timeout) noexcept : timeout_(timeout), end_(monotonic_now() + timeout) {}

  [[nodiscard]] Duration timeout() const noexcept { return timeout_; }
  [[nodiscard]] Duration left() const noexcept { return std::max(end_ - monotonic_now(), Duration::zero()); }
  [[nodiscard]] bool passed() const noexcept { return left() == Duration::zero(); }
  [[nodiscard]] bool before(Deadline other) const noexcept { return end_ < other.end_; }

 private:
  Duration timeout_;
  Duration end_;
};

/// A span in whole milliseconds, never zero, which Redis takes for "no limit" or refuses.
inline std::chrono::milliseconds::rep whole_milliseconds(Duration span) noexcept {
  return std::max(std::chrono::ceil<std::chrono::milliseconds>(span), std::chrono::milliseconds{1}).count();
}

/// A failure that may pass by itself, such as a lost connection or a failover.
class Unavailable : public StoreError {
 public:
  explicit Unavailable(const std::string& cause) : StoreError(cause) {}
};

/// One connection to one server, used by one thread at a time and dropped when it throws.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// One round trip.
  virtual std::vector<RedisReply> exchange(std::span<const RedisCommand> commands, Deadline deadline) = 0;
  /// True if the link is known to be of no further use. Finding that out before a write keeps it certain.
  [[nodiscard]] virtual bool spent() const = 0;
  /// The server, for messages.
  [[nodiscard]] virtual std::string name() const = 0;
};

/// Opens a link.
using Dial = std::function<std::unique_ptr<Link>(Deadline)>;

template <auto Free>
struct FreeWith {
  template <class T>
  void operator()(T* object) const noexcept {
    Free(object);
  }
};

/// Owns an object of a C library.
template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

inline bool is_error(const redisReply& reply) noexcept { return reply.type == REDIS_REPLY_ERROR; }

/// The bytes of a string, status or error; none for any other reply.
inline std::string_view text_of(const redisReply& reply) noexcept { return {reply.str, reply.len}; }

/// The members of an array; none for any other reply.
inline std::span<const redisReply* const> members_of(const redisReply& reply) noexcept {
  return {reply.element, reply.elements};
}

/// The first word of an error, such as "MOVED".
inline std::string_view code_of(const redisReply& error) noexcept {
  return text_of(error).substr(0, text_of(error).find(' '));
}

/// Whether the same command may well succeed a moment later, or on the server that has taken over.
inline bool is_passing(const redisReply& error) noexcept {
  const std::string_view code = code_of(error);
  return code == "LOADING" || code == "BUSY" || code == "TRYAGAIN" || code == "CLUSTERDOWN" ||
         code == "MASTERDOWN" || code == "READONLY" || code == "REDIRECT" || code == "NOREPLICAS" ||
         text_of(error).starts_with("ERR max number of clients");
}

/// Throws if `reply` is an error.
inline void expect_accepted(const redisReply& reply, const Link& link, std::string_view command) {
  if (!is_error(reply)) return;
  const std::string cause = link.name() + " refused " + std::string{command} + ": " + reply.str;
  if (is_passing(reply)) throw Unavailable(cause);
  throw StoreError(cause);
}

/// The reply to one command, which may be an error.
inline RedisReply reply_to(Link& link, const RedisCommand& command, Deadline deadline) {
  return std::move(link.exchange({&command, 1}, deadline).front());
}

/// The reply to one command. Throws if it is an error.
inline RedisReply ask(Link& link, const RedisCommand& command, Deadline deadline) {
  RedisReply reply = reply_to(link, command, deadline);
  expect_accepted(*reply, link, command.front());
  return reply;
}

}  // namespace redis::detail
}  // namespace idem
