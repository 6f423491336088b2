#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include <idem/stores/mysql/mariadb_calls.hpp>
#include <idem/stores/mysql/short_routines.hpp>
#include <idem/stores/sql/batch.hpp>

namespace idem::detail::mysql {

/// What a call of the put routine is for. A claim leaves its transaction open.
enum class Aim { read, write, claim };

/// The cheaper ways that one connection of the store's own has for the usual calls. Each call here may
/// decline, having changed nothing, and then the put and finish routines or plain SQL do the work.
class Shortcuts {
 public:
  explicit Shortcuts(const Settings& settings) noexcept : settings_(settings) {}

  void prepare(Wire& wire) {
    try {
      if (mariadb_connection(wire.native()) != 0) {
        mariadb_.emplace(wire, settings_.schema, settings_.durable_rows);
      } else if (ShortRoutines::provide(wire, settings_)) {
        mysql_.emplace(wire, settings_.schema);
      }
    } catch (const ServerError&) {  // NOLINT(bugprone-empty-catch): every call will decline
    }
  }

  /// Learns from a call that the put routine answered.
  void note(std::string_view key, const Reply& reply, Aim aim) noexcept {
    if (aim != Aim::read) last_write_applied_ = reply.applied;
    if (mariadb_) mariadb_->note(key, reply, aim == Aim::claim);
  }

  std::optional<PutResult> put(Wire& wire, const Write& write, Aim aim, const sql::Patience& patience) {
    const bool creates = write.expected == absent;
    if (auto entry = mariadb_ && creates ? mariadb_->get(wire, write.key) : std::nullopt)
      return PutResult::conflict(std::move(entry));
    if (aim == Aim::read || !last_write_applied_ || !can_bind(write)) return std::nullopt;
    std::optional<PutResult> result;
    if (mariadb_) result = mariadb_->put(wire, write, aim == Aim::claim, patience);
    if (mysql_ && creates && aim == Aim::claim)
      unless_gone([&] { result = mysql_->claim(wire, write, patience); });
    if (result) last_write_applied_ = static_cast<bool>(*result);
    return result;
  }

  /// Replaces the `claim` of a handler that succeeded, and commits.
  bool finish(Wire& wire, const Write& write, Version claim) {
    if (!can_bind(write)) return false;
    if (mariadb_) return unless_gone([&] { mariadb_->finish(wire, write, claim); });
    return mysql_ && unless_gone([&] { mysql_->finish(wire, write); });
  }

  /// Inserts rows in the open transaction.
  bool insert(Wire& wire, std::span<const sql::NewRow> rows) {
    if (!mariadb_ || !takes_arrays(wire.native())) return false;
    std::size_t bytes = 0;
    for (const sql::NewRow& row : rows) bytes += row.key.size() + row.value.size() + sql::row_overhead;
    if (!fits(bytes) || std::ranges::any_of(rows, binds_null<sql::NewRow>)) return false;
    mariadb_->insert_all(wire, rows);
    return true;
  }

 private:
  /// False if `call` missed its routine, or the handler's savepoint.
  template <std::invocable Call>
  static bool unless_gone(const Call& call) {
    try {
      call();
      return true;
    } catch (const ServerError& error) {
      if (error.code() != ER_SP_DOES_NOT_EXIST) throw;
      return false;
    }
  }

  /// The SQL mode EMPTY_STRING_IS_NULL applies to bound bytes too.
  template <class Row>
    requires std::same_as<Row, Write> || std::same_as<Row, sql::NewRow>
  static bool binds_null(const Row& row) noexcept {
    return row.key.empty() || row.value.empty();
  }

  [[nodiscard]] bool can_bind(const Write& write) const noexcept {
    return !binds_null(write) && fits(write.key.size() + write.value.size());
  }

  /// A write that is too large as text is refused, whichever way it would have gone.
  [[nodiscard]] bool fits(std::size_t bytes) const noexcept {
    constexpr std::size_t other_text = 1024;
    return 2 * bytes + other_text < settings_.max_allowed_packet;
  }

  const Settings& settings_;
  std::optional<MariadbCalls> mariadb_;
  std::optional<ShortRoutines> mysql_;
  /// A shortcut that fails costs more than the put routine alone, so a run of duplicates does without.
  bool last_write_applied_ = true;
};

}  // namespace idem::detail::mysql
