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
/// transaction; whoever finds nobody waiting commits it, and none of them returns before that.
class Writer {
 public:
  explicit Writer(const Settings& settings) : settings_(settings) {}

  /// One thread's turn.
  class Turn {
   public:
    Turn(Writer& writer, const sql::Patience& patience, sql::Purpose purpose, Duration timeout)
        : writer_(writer), timeout_(timeout), committed_(writer.enter(patience, purpose)) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      if (!over_) writer_.leave();
    }

    Connection* operator->() const noexcept { return &*writer_.connection_; }
    Connection& operator*() const noexcept { return *writer_.connection_; }

    /// Ends the turn and waits for the commit. Even a conflict must wait: it may be with a write of this
    /// group.
    void settle() {
      over_ = true;
      writer_.leave();
      if (committed_.wait_for(timeout_) == std::future_status::timeout) {
        throw StoreError("idem: SQLite: timed out waiting for a commit that is shared with a slow handler");
      }
      committed_.get().throw_unless_committed();
    }

   private:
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

    std::promise<GroupEnd> outcome{};
    std::shared_future<GroupEnd> committed = outcome.get_future().share();
    sql::Instant began = sql::steady_now();
    bool has_plain_writes = false;
  };

  /// An older group takes no more members, so slow handlers commit one by one.
  static constexpr Duration gathering_time = std::chrono::milliseconds{5};

  std::shared_future<GroupEnd> enter(const sql::Patience& patience, sql::Purpose purpose) {
    const sql::Instant arrived = sql::steady_now();
    // A queue that moves is no reason to give up before the deadline.
    const auto give_up = [&] {
      return std::min(patience.deadline, std::max(arrived, last_began_.load()) + patience.lock_wait);
    };
    if (!turnstile_.enter(give_up, renewing_leases)) sql::throw_key_busy();
    try {
      // Claims and renewals that are already written must not wait for a handler.
      if (group_ && group_->has_plain_writes && purpose == sql::Purpose::handler) end_group();
      if (!connection_) connection_.emplace(settings_, patience);
      if (!group_) {
        connection_->limit({give_up(), {}});
        connection_->run("BEGIN IMMEDIATE");
        last_began_ = group_.emplace().began;
      }
      group_->has_plain_writes = purpose == sql::Purpose::write || group_->has_plain_writes;
      return group_->committed;
    } catch (...) {
      roll_back();
      turnstile_.leave();
      throw;
    }
  }

  void leave() noexcept {
    const bool gathering = intact() && sql::steady_now() - group_->began < gathering_time;
    if (gathering && turnstile_.hand_over()) return;
    end_group();
    turnstile_.leave();
  }

  void end_group() noexcept {
    sql::attempt([&] { group_->outcome.set_value(commit()); });
    roll_back();
    group_.reset();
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
  // These two belong to whoever has the turn.
  std::optional<Connection> connection_;
  std::optional<Group> group_;
};

}  // namespace idem::detail::sqlite
