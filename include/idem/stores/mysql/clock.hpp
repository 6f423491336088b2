#pragma once

#include <chrono>

#include <idem/stores/mysql/schema.hpp>
#include <idem/stores/mysql/wire.hpp>

namespace idem::detail::mysql {

inline sql::Micros read_clock(Wire& wire, const Schema& schema) {
  return wire.run(schema.fill("SELECT {now}")).only_row().integer(0);
}

/// Follows the server's clock from reply to reply.
///
/// A server can tell a new version only in a result set, which is dear. So the version may come from this
/// guess, if the server finds it within `guess_tolerance`. Expiry takes no guess.
class ClockGuess {
 public:
  ClockGuess(Wire& wire, const Schema& schema) { set(read_clock(wire, schema)); }

  void set(sql::Micros now) noexcept { offset_ = now - own_clock(); }
  [[nodiscard]] sql::Micros now() const noexcept { return own_clock() + offset_; }

 private:
  static sql::Micros own_clock() noexcept {
    return std::chrono::duration_cast<Duration>(sql::steady_now().time_since_epoch()).count();
  }

  sql::Micros offset_ = 0;
};

}  // namespace idem::detail::mysql
