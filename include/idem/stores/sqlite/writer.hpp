#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <optional>
#include <string>
#include <utility>

#include <idem/stores/sql/source.hpp>
#include <idem/stores/sql/turnstile.hpp>
#include <idem/stores/sqlite/connection.hpp>
#include <idem/stores/sqlite/gathering.hpp>

namespace idem::detail::sqlite {

/// How a shared transaction ended. Each thread makes an exception of its own from it.
struct GroupEnd {
  enum class Kind { committed, rolled_back, full, refused, unknown };

  void throw_unless_committed() const {
    if (kind == Kind::committed) return;
    if (kind == Kind::rolled_back)
      throw TransactionAborted("idem: SQLite rolled back a transaction that this call shared");
    if (kind == Kind::full) throw StoreFull(cause);
    throw StoreError(cause, kind == Kind::refused ? Applied::no : Applied::maybe);
  }

  Kind kind;
  std::string cause{};
};

/// A store's one writing connection, which commits for several threads at once. They take turns in one open
/// transaction; whoever finds nobody waiting or expected commits it, and none of them returns before that.
class Writer {
 public:
  explicit Writer(const Settings& settings) : settings_(settings) {}

  /// Whether a thread that ends its turn will wait for the commit.
  enum class Stays { no, yes };

  /// One thread's turn.
  class Turn {
   public:
    Turn(Writer& writer, const sql::Patience& patience, sql::Purpose purpose, Duration timeout)
        : writer_(writer), timeout_(timeout), committed_(writer.enter(patience, purpose)) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      if (!over_) writer_.leave(Stays::no);
    }

    Connection* operator->() const noexcept { return &*writer_.connection_; }
    Connection& operator*() const noexcept { return *writer_.connection_; }

    /// Ends the turn and waits for the commit. Even a conflict must wait: it may be with a write of this
    /// group.
    void settle() {
      over_ = true;
      const sql::Instant give_up = sql::steady_now() + timeout_;
      if (const auto due = writer_.leave(Stays::yes)) see_to_commit(*due);
      if (!ended_by(give_up)) {
        throw StoreError("idem: SQLite: timed out waiting for a commit that is shared with a slow handler");
      }
      committed_.get().throw_unless_committed();
    }

   private:
    [[nodiscard]] bool ended_by(sql::Instant time) const {
      return committed_.wait_until(time) == std::future_status::ready;
    }

    void see_to_commit(sql::Instant due) {
      while (sql::steady_now() < due) {
        if (ended_by(due)) return;
      }
      writer_.commit_overdue();
    }

    Writer& writer_;
    Duration timeout_;
    std::shared_future<GroupEnd> committed_;
    bool over_ = false;
  };

  /// Only while nobody has a turn.
  void close() noexcept { connection_.reset(); }

 private:
  struct Group {
    Group() {}  // NOLINT(modernize-use-equals-default): clang cannot default it before Writer is complete.

    void announce() noexcept { outcome.set_value(std::move(end)); }

    GroupEnd end{GroupEnd::Kind::unknown};
    std::promise<GroupEnd> outcome{};
    std::shared_future<GroupEnd> committed = outcome.get_future().share();
    bool has_plain_writes = false;
  };

  std::shared_future<GroupEnd> enter(const sql::Patience& patience, sql::Purpose purpose) {
    const sql::Instant arrived = sql::steady_now();
    // A queue that moves is no reason to give up before the deadline.
    const auto give_up = [&] {
      return std::min(patience.deadline, std::max(arrived, last_began_.load()) + patience.lock_wait);
    };
    if (!turnstile_.enter(give_up, renewing_leases)) sql::throw_key_busy();
    try {
      // Claims and renewals that are already written must not wait for a handler.
      if (group_ && group_->has_plain_writes && purpose == sql::Purpose::handler) end_group().announce();
      if (!connection_) connection_.emplace(settings_, patience);
      if (!group_) {
        connection_->limit({give_up(), {}});
        connection_->run("BEGIN IMMEDIATE");
        group_.emplace();
        gathering_.begin(last_began_ = sql::steady_now());
      }
      group_->has_plain_writes = purpose == sql::Purpose::write || group_->has_plain_writes;
      gathering_.add_member();
      return group_->committed;
    } catch (...) {
      roll_back();
      turnstile_.leave();
      throw;
    }
  }

  /// Ends a turn. The first to leave the group open for others is given a time at which to see to its commit.
  std::optional<sql::Instant> leave(Stays stays) noexcept {
    const sql::Instant now = sql::steady_now();
    if (intact() && gathering_.takes_members(now)) {
      if (turnstile_.hand_over()) return std::nullopt;
      const bool first = !gathering_.lingered();
      if ((!first || stays == Stays::yes) && gathering_.linger(now)) {
        const sql::Instant due = gathering_.lingers_until();
        turnstile_.leave();
        if (first) return due;
        // The first may have come by while this thread still had the turn.
        if (sql::steady_now() >= due) commit_overdue();
        return std::nullopt;
      }
    }
    if (!group_) {
      turnstile_.leave();
      return std::nullopt;
    }
    Group ended = end_group();
    // Before the members wake, or they would find the turn still taken.
    turnstile_.leave();
    ended.announce();
    return std::nullopt;
  }

  /// If the turn is taken, that thread will see the time when it leaves. Queueing instead could put the
  /// caller behind a slow handler, with its own group long committed.
  void commit_overdue() noexcept {
    if (turnstile_.try_enter()) leave(Stays::no);
  }

  Group end_group() noexcept {
    Group ended = *std::exchange(group_, std::nullopt);
    const sql::Instant start = sql::steady_now();
    sql::attempt([&] { ended.end = commit(); });
    roll_back();
    gathering_.end(sql::steady_now() - start, turnstile_.waiting());
    return ended;
  }

  GroupEnd commit() {
    using enum GroupEnd::Kind;
    if (!intact()) return {rolled_back};
    try {
      connection_->run("COMMIT");
      return {committed};
    } catch (const StoreFull& error) {
      return {full, error.what()};
    } catch (const StoreError& error) {
      return {error.may_have_applied() ? unknown : refused, error.what()};
    }
  }

  [[nodiscard]] bool intact() const noexcept {
    return connection_ && Connection::in_transaction(connection_->native());
  }

  void roll_back() noexcept {
    if (intact() && !sql::attempt([&] { connection_->run("ROLLBACK"); })) close();
  }

  const Settings& settings_;
  sql::Turnstile turnstile_{1};
  std::atomic<sql::Instant> last_began_{};
  // The rest belongs to whoever has the turn.
  std::optional<Connection> connection_;
  std::optional<Group> group_;
  Gathering gathering_;
};

}  // namespace idem::detail::sqlite
