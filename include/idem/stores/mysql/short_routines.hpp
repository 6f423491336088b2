#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <idem/stores/mysql/clock.hpp>
#include <idem/stores/mysql/open.hpp>
#include <idem/stores/mysql/reply.hpp>

namespace idem::detail::mysql {

/// A transaction's usual two writes, on MySQL. These routines have few statements, and statements are what a
/// routine costs.
class ShortRoutines {
 public:
  /// Whether they exist. A store tries once to create them.
  static bool provide(Wire& wire, const Settings& settings) {
    const bool first = !settings.tried_short_routines.exchange(true);
    for (const Routine routine : {Routine::claim, Routine::commit}) {
      if (has_routine(wire, settings.schema, routine)) continue;
      if (!first || !try_to_create(wire, settings.schema.ddl(routine))) return false;
    }
    return true;
  }

  ShortRoutines(Wire& wire, const Schema& schema)
      : claim_(wire, schema.fill("CALL {claim}(?, ?, ?, ?, ?)")),
        commit_(wire, schema.fill("CALL {commit}(?, ?, ?, ?)")),
        clock_(wire, schema) {}

  /// For a write that expects no entry.
  PutResult claim(Wire& wire, const Write& write, const sql::Patience& patience) {
    const sql::Micros ttl = sql::to_column(write.ttl);
    const sql::Micros guess = clock_.now();
    const std::int64_t wait = patience.lock_wait_in<std::chrono::seconds>();
    std::array values{binding(write.key), binding(write.value), binding(ttl), binding(guess), binding(wait)};
    std::optional<Reply> reply = Reply::of(claim_.run(wire, values));
    if (!reply) return PutResult::applied(sql::to_version(guess));
    clock_.set(reply->now);
    return std::move(*reply).result();
  }

  /// Replaces the claim of a handler that succeeded, and commits.
  void finish(Wire& wire, const Write& write) {
    const sql::Micros ttl = sql::to_column(write.ttl);
    const sql::Micros slack = sql::expiry_slack(write.ttl);
    std::array values{binding(write.key), binding(write.value), binding(ttl), binding(slack)};
    commit_.run(wire, values);
  }

 private:
  /// A backup's lock would hold it up for as long as the backup lasts.
  static bool try_to_create(Wire& wire, const std::string& statement) {
    const std::int64_t usual = wire.run("SELECT @@SESSION.lock_wait_timeout").only_row().integer(0);
    wire.run("SET SESSION lock_wait_timeout = 1");
    const bool created = sql::attempt([&] { create(wire, statement); });
    wire.run(fmt::format("SET SESSION lock_wait_timeout = {}", usual));
    return created;
  }

  Statement claim_;
  Statement commit_;
  ClockGuess clock_;
};

}  // namespace idem::detail::mysql
