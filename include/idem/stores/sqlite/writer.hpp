#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <optional>
#include <utility>

#include <idem/stores/sql/source.hpp>
#include <idem/stores/sql/turnstile.hpp>
#include <idem/stores/sqlite/connection.hpp>

namespace idem::detail::sqlite {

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
      committed_.get();
    }

   private:
    Writer& writer_;
    Duration timeout_;
    std::shared_future<void> committed_;
    bool over_ = false;
  };

  /// Only while nobody has a turn.
  void close() noexcept { connection_.reset(); }

 private:
  struct Group {
    Group() {}  // NOLINT(modernize-use-equals-default): clang cannot default it before Writer is complete.

    std::promise<void> outcome{};
    std::shared_future<void> committed = outcome.get_future().share();
    sql::Instant began = sql::steady_now();
    bool has_plain_writes = false;
  };

  /// An older group takes no more members, so slow handlers commit one by one.
  static constexpr Duration gathering_time = std::chrono::milliseconds{5};

  std::shared_future<void> enter(const sql::Patience& patience, sql::Purpose purpose) {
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
    try {
      if (!intact()) throw TransactionAborted("idem: SQLite rolled back a transaction that this call shared");
      connection_->run("COMMIT");
      group_->outcome.set_value();
    } catch (...) {
      roll_back();
      group_->outcome.set_exception(std::current_exception());
    }
    group_.reset();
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
