#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <idem/stores/mysql/open.hpp>
#include <idem/stores/mysql/reply.hpp>

namespace idem::detail::mysql {

/// A transaction's usual two writes, on a server that has no Blocks. These routines have few statements, and
/// that is what a routine costs.
class ShortRoutines {
 public:
  /// Throws ServerError if they are missing and the user may not create them.
  ShortRoutines(Wire& wire, const Schema& schema)
      : claim_(call(wire, schema, Routine::claim, "CALL {claim}(?, ?, ?, ?, ?)")),
        commit_(call(wire, schema, Routine::commit, "CALL {commit}(?, ?, ?, ?)")),
        clock_(wire, schema) {}

  /// For a write that expects no entry.
  PutResult claim(Wire& wire, const Write& write, const sql::Patience& patience) {
    const sql::Micros guess = clock_.now();
    const std::int64_t wait = patience.lock_wait_in<std::chrono::seconds>();
    std::optional<Reply> reply =
        Reply::to(wire, claim_, write.key, write.value, sql::to_column(write.ttl), guess, wait);
    if (!reply) return PutResult::applied(sql::to_version(guess));
    clock_.set(reply->now);
    return std::move(*reply).result();
  }

  /// Replaces the claim of a handler that succeeded, and commits.
  void finish(Wire& wire, const Write& write) {
    Reply::to(wire, commit_, write.key, write.value, sql::to_column(write.ttl), sql::expiry_slack(write.ttl));
  }

 private:
  static Statement call(Wire& wire, const Schema& schema, Routine routine, std::string_view text) {
    create_routine(wire, schema, routine);
    return {wire, schema.fill(text)};
  }

  Statement claim_;
  Statement commit_;
  ClockGuess clock_;
};

}  // namespace idem::detail::mysql
