#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include <idem/store/store.hpp>
#include <idem/stores/sql/options.hpp>
#include <idem/stores/sql/purge_schedule.hpp>

namespace idem::detail::sql {

/// What the copies of one store and the stores joined from it have in common.
class Database {
 public:
  explicit Database(SqlOptions options) : options_(std::move(options)) {
    if (options_.max_connections == 0) throw InvalidArgument("idem: max_connections must be at least 1");
    if (options_.timeout <= Duration::zero()) throw InvalidArgument("idem: timeout must be positive");
    if (options_.lock_wait < Duration::zero()) throw InvalidArgument("idem: lock_wait must not be negative");
  }

  [[nodiscard]] const SqlOptions& options() const noexcept { return options_; }
  [[nodiscard]] PurgeSchedule& purge_schedule() noexcept { return purge_schedule_; }

  /// Notes, while it lives, that a transaction on this thread has claimed `key`.
  class Hold {
   public:
    Hold(const Database& database, std::string_view key)
        : database_(&database), key_(key), outer_(innermost) {
      innermost = this;
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      for (Hold** link = &innermost; *link != nullptr; link = &(*link)->outer_) {
        if (*link != this) continue;
        *link = outer_;
        break;
      }
    }

   private:
    friend Database;
    static inline thread_local Hold* innermost = nullptr;

    const Database* database_;
    std::string key_;
    Hold* outer_;
  };

  /// True inside the handler of one of this database's transactions.
  [[nodiscard]] bool held_by_this_thread() const noexcept {
    return any_hold([](std::string_view) { return true; });
  }

  /// Throws unless this thread may write `key`.
  void check_writable(std::string_view key) const {
    check_key(key);
    if (any_hold([key](std::string_view held) { return held == key; })) {
      throw KeyBusy("idem: this thread's open transaction holds the key", KeyBusy::Holder::this_thread);
    }
  }

  /// A server might cut a longer key short, or change other bytes, and so merge two keys.
  static void check_key(std::string_view key) {
    const auto printable = [](char byte) { return byte >= ' ' && byte <= '~'; };
    if (key.size() > max_store_key_bytes || !std::ranges::all_of(key, printable)) {
      throw InvalidArgument(
          fmt::format("idem: a store's key is printable ASCII, {} bytes at most", max_store_key_bytes));
    }
  }

 private:
  template <class Predicate>
  bool any_hold(const Predicate& matches) const noexcept {
    for (const Hold* hold = Hold::innermost; hold != nullptr; hold = hold->outer_) {
      if (hold->database_ == this && matches(hold->key_)) return true;
    }
    return false;
  }

  SqlOptions options_;
  PurgeSchedule purge_schedule_;
};

}  // namespace idem::detail::sql
