#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <idem/stores/sql/database.hpp>
#include <idem/stores/sql/patience.hpp>
#include <idem/stores/sql/turnstile.hpp>

namespace idem::detail::sql {

/// What a lease does about an idle connection that the server is still at work on.
enum class Busy { skip, skip_if_room, await };

/// Connections that are opened on demand and lent to one call at a time.
template <class Connection>
class Pool {
  struct Leave {
    void operator()(Turnstile* places) const noexcept { places->leave(); }
  };
  using Place = std::unique_ptr<Turnstile, Leave>;

 public:
  explicit Pool(std::size_t size) : size_(size), places_(size) {
    // One more is kept for lease renewals. With the room reserved, giving back cannot fail.
    idle_.reserve(std::min<std::size_t>(size, 1024) + 1);
  }

  /// A connection on loan.
  class Lease {
   public:
    template <class Settings>
    Lease(Pool& pool, const Database& database, const Patience& patience, const Settings& settings,
          Busy busy = Busy::skip_if_room)
        // Handlers may hold every place, and would wait for their own nested calls and renewals.
        : pool_(pool),
          place_(renewing_leases || database.held_by_this_thread() ? nullptr : pool.enter(patience)) {
      if (reuse(patience, place_ ? busy : Busy::skip)) return;
      try {
        connection_ = std::make_unique<Connection>(settings, patience);
      } catch (const StoreError&) {
        // The server may allow fewer connections than the pool does.
        if (patience.spent() || !reuse(patience, Busy::await)) throw;
      }
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { pool_.give_back(std::move(connection_)); }

    Connection* operator->() const noexcept { return connection_.get(); }
    Connection& operator*() const noexcept { return *connection_; }
    /// The connection commits its own writes, so there is nothing left to wait for.
    void settle() const noexcept {}

   private:
    bool reuse(const Patience& patience, Busy busy) {
      while ((connection_ = pool_.take_idle(busy))) {
        connection_->limit(patience);
        if (connection_->wake()) return true;
        if (patience.spent()) throw StoreError("idem: timed out waiting for the database", Applied::no);
      }
      return false;
    }

    Pool& pool_;
    Place place_;
    std::unique_ptr<Connection> connection_;
  };

  void close_idle() noexcept {
    while (take_idle(Busy::await)) {
    }
  }

 private:
  Turnstile* enter(const Patience& patience) {
    if (places_.enter([&] { return patience.deadline; })) return &places_;
    throw StoreError(fmt::format("idem: timed out waiting for a connection: max_connections is {}", size_),
                     Applied::no);
  }

  std::unique_ptr<Connection> take_idle(Busy busy) noexcept {
    const std::lock_guard lock{mutex_};
    auto found = std::find_if(idle_.rbegin(), idle_.rend(),
                              [&](const auto& idle) { return idle->busy() == (busy == Busy::await); });
    if (found == idle_.rend()) {
      // Each one that is skipped counts against the size, as if it were on loan.
      if (idle_.empty() || busy == Busy::skip) return nullptr;
      if (busy == Busy::skip_if_room && places_.free_places() >= idle_.size()) return nullptr;
      found = idle_.rbegin();
    }
    auto connection = std::move(*found);
    idle_.erase(std::next(found).base());
    return connection;
  }

  void give_back(std::unique_ptr<Connection> connection) noexcept {
    // Whatever spoiled it, such as a failover, has probably spoiled the others without a sign.
    if (!connection->reusable()) return close_idle();
    const std::lock_guard lock{mutex_};
    if (idle_.size() < idle_.capacity()) idle_.push_back(std::move(connection));
  }

  std::size_t size_;
  Turnstile places_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace idem::detail::sql
