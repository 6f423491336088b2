#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include <idem/stores/mysql/blocks.hpp>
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
        blocks_.emplace(wire, settings_.schema, settings_.durable_rows);
      } else {
        routines_.emplace(wire, settings_.schema);
      }
    } catch (
        const ServerError&) {  // NOLINT(bugprone-empty-catch): the user or a proxy may not; calls decline
    }
  }

  /// Learns from a call that the put routine answered.
  void note(std::string_view key, const Reply& reply, Aim aim) noexcept {
    if (aim != Aim::read) last_write_applied_ = reply.applied;
    if (blocks_) blocks_->note(key, reply, aim == Aim::claim);
  }

  std::optional<PutResult> put(Wire& wire, const Write& write, Aim aim, const sql::Patience& patience) {
    const bool creates = write.expected == absent;
    if (auto entry = blocks_ && creates ? blocks_->get(wire, write.key) : std::nullopt)
      return PutResult::conflict(std::move(entry));
    if (aim == Aim::read || !last_write_applied_ || !fits(write.key.size() + write.value.size()))
      return std::nullopt;
    std::optional<PutResult> result;
    if (blocks_) result = blocks_->put(wire, write, aim == Aim::claim);
    if (routines_ && creates && aim == Aim::claim) result = routines_->claim(wire, write, patience);
    if (result) last_write_applied_ = static_cast<bool>(*result);
    return result;
  }

  /// Replaces the `claim` of a handler that succeeded, and commits.
  bool finish(Wire& wire, const Write& write, Version claim) {
    if (!fits(write.key.size() + write.value.size())) return false;
    if (blocks_) blocks_->finish(wire, write, claim);
    if (routines_) routines_->finish(wire, write);
    return blocks_ || routines_;
  }

  /// Inserts rows in the open transaction.
  bool insert(Wire& wire, std::span<const sql::NewRow> rows) {
    std::size_t bytes = 0;
    for (const sql::NewRow& row : rows) bytes += row.key.size() + row.value.size() + sql::row_overhead;
    if (!blocks_ || !takes_arrays(wire.native()) || !fits(bytes)) return false;
    blocks_->insert_all(wire, rows);
    return true;
  }

 private:
  /// A write that is too large as text is refused, whichever way it would have gone.
  [[nodiscard]] bool fits(std::size_t bytes) const noexcept {
    constexpr std::size_t other_text = 1024;
    return 2 * bytes + other_text < settings_.max_allowed_packet;
  }

  const Settings& settings_;
  std::optional<Blocks> blocks_;
  std::optional<ShortRoutines> routines_;
  /// A shortcut that fails costs more than the put routine alone, so a run of duplicates does without.
  bool last_write_applied_ = true;
};

}  // namespace idem::detail::mysql
