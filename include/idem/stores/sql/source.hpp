#pragma once

#include <atomic>
#include <concepts>
#include <memory>
#include <string_view>
#include <utility>

#include <idem/core/per_process.hpp>
#include <idem/stores/sql/database.hpp>
#include <idem/stores/sql/pool.hpp>
#include <idem/stores/sql/purging.hpp>

namespace idem::detail::sql {

/// What a connection is wanted for.
enum class Purpose { write, handler };

/// Where a store's connections come from. Both calls give a lease, which points to a connection; what was
/// written or seen through a writer's is final once its `settle()` has returned.
template <class S>
concept Source = requires(S& source, const Patience& patience) {
  { source.database() } -> std::same_as<Database&>;
  source.reader(patience)->get(std::string_view{});
  source.writer(patience, Purpose::write).settle();
  { S::is_joined } -> std::convertible_to<bool>;
  { S::has_one_writer } -> std::convertible_to<bool>;
};

/// A pool of connections to a server.
template <class C>
class ServerSource {
 public:
  using Connection = C;
  using Lease = typename Pool<Purging<C>>::Lease;
  static constexpr bool is_joined = false;
  static constexpr bool has_one_writer = false;

  ServerSource(std::string_view url, const SqlOptions& options)
      : database_(options), settings_(url, options) {}

  Database& database() noexcept { return database_; }
  [[nodiscard]] const typename C::Settings& settings() const noexcept { return settings_; }

  Lease reader(const Patience& patience, Busy busy = Busy::skip_if_room) {
    return {pool_.get(database_.options().max_connections), database_, patience, settings_, busy};
  }
  Lease writer(const Patience& patience, Purpose /*purpose*/) { return reader(patience); }

  /// Starts a purge that has `span` to finish. It waits for the one before, or slow ones would pile up.
  void leave_purging(const Patience& patience, Duration span) {
    const Lease lease = reader(patience, Busy::await);
    lease->leave_purging(database_.purge_schedule(), steady_now() + span);
  }

  /// Connecting creates the table, which must never happen inside the application's transaction.
  void create_table() {
    if (!has_table_) has_table_ = reader(Patience::of(database_.options()))->reusable();
  }

 private:
  Database database_;
  typename C::Settings settings_;
  PerProcess<Pool<Purging<C>>> pool_;
  std::atomic<bool> has_table_{false};
};

/// The application's own connection, inside a transaction that it opened.
template <class Owner>
class JoinedSource {
 public:
  using Connection = typename Owner::Connection;
  using Native = typename Connection::Native;
  static constexpr bool is_joined = true;
  static constexpr bool has_one_writer = Owner::has_one_writer;

  class Lease {
   public:
    Lease(const JoinedSource& source, const Patience& patience)
        : connection_(source.owner_->settings(), source.native_, patience) {
      if (!Connection::in_transaction(source.native_)) {
        throw TransactionAborted("idem: the joined transaction has ended or failed");
      }
    }

    Connection* operator->() noexcept { return &connection_; }
    Connection& operator*() noexcept { return connection_; }
    /// Committing is the application's part.
    void settle() const noexcept {}

   private:
    Connection connection_;
  };

  JoinedSource(std::shared_ptr<Owner> owner, Native native) : owner_(std::move(owner)), native_(native) {
    if (native == nullptr || !Connection::in_transaction(native)) {
      throw InvalidArgument(
          "idem: join needs a connection that is in a transaction, and one that has not failed");
    }
    owner_->create_table();
  }

  Database& database() noexcept { return owner_->database(); }
  Owner& owner() noexcept { return *owner_; }

  Lease reader(const Patience& patience) { return {*this, patience}; }
  Lease writer(const Patience& patience, Purpose /*purpose*/) { return {*this, patience}; }

 private:
  std::shared_ptr<Owner> owner_;
  Native native_;
};

}  // namespace idem::detail::sql
