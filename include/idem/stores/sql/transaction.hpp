#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include <idem/core/process.hpp>
#include <idem/store/transaction.hpp>
#include <idem/stores/sql/calls.hpp>
#include <idem/stores/sql/row.hpp>

namespace idem::detail::sql {

/// The idem::Transaction of every SQL store. It holds a connection only from the claim on.
template <Source S>
class Transaction {
 public:
  Transaction(std::shared_ptr<S> source, Duration wait) : source_(std::move(source)), wait_(wait) {}
  Transaction(Transaction&&) noexcept = default;
  Transaction& operator=(Transaction&&) = delete;
  ~Transaction() {
    // In a forked child, a rollback would end the parent's transaction.
    if (inherited()) std::ignore = open_.release();
  }

  /// The driver's connection. The handler must neither end its transaction nor keep it.
  [[nodiscard]] auto native() const { return open().lease->native(); }

  /// Reads as the store does, so in a transaction of its own it does not see the claim.
  [[nodiscard]] std::optional<Entry> get(std::string_view key) const { return read(*source_, key); }

  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) {
    const Write write{key, expected, value, ttl};
    const Patience patience = Patience::of(options(), wait_);
    if (auto answer = answer_early(*source_, write, patience)) return std::move(*answer);
    if (!S::is_joined && source_->database().held_by_this_thread()) {
      // The second could wait for ever for a row that the first has locked.
      throw InvalidArgument("idem: transactions do not nest: inside one, use on(store.join(tx.native()))");
    }
    return before_commit(patience, [&] {
      auto open = std::make_unique<Open>(*source_, patience);
      PutResult result = open->lease->claim(write);
      if (result) {
        open->hold.emplace(source_->database(), key);
        source_->database().purge_schedule().count(write);
        if constexpr (S::is_joined) claim_ = {expected, std::string{value}, ttl};
        open_ = std::move(open);
      } else {
        open->settle();
      }
      return result;
    });
  }

  void commit(const Write& write) { finish(write, Handler::succeeded); }
  void undo_and_commit(const Write& write) { finish(write, Handler::failed); }

 private:
  struct Open {
    Open(S& source, const Patience& patience) : lease(source.writer(patience, Purpose::handler)) {}
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;
    ~Open() {
      if (!settled) lease->abandon();
    }

    /// From here on the connection may be another thread's.
    void settle() {
      settled = true;
      lease.settle();
    }

    decltype(std::declval<S&>().writer({}, {})) lease;
    std::optional<Database::Hold> hold;
    std::uint32_t generation = fork_generation();
    bool settled = false;
  };

  [[nodiscard]] const SqlOptions& options() const noexcept { return source_->database().options(); }
  [[nodiscard]] bool inherited() const noexcept { return open_ && open_->generation != fork_generation(); }

  Open& open() const {
    if (!open_) throw InvalidArgument("idem: the transaction has no claim, or has ended");
    if (inherited()) throw StoreError("idem: the transaction belongs to the parent process", Applied::no);
    return *open_;
  }

  /// No failure of `work` can have committed anything.
  template <class Work>
  static auto before_commit(const Patience& patience, const Work& work) {
    try {
      return work();
    } catch (const StoreError& error) {
      if (!error.may_have_applied()) throw;
      // Running it again would only multiply the wait for a silent server.
      if (patience.spent()) throw StoreError(error.what(), Applied::no);
      throw TransactionAborted(error.what());
    }
  }

  void finish(const Write& write, Handler handler) {
    open().lease->limit(Patience::of(options()));
    try {
      const std::unique_ptr<Open> open = std::move(open_);
      open->lease->finish(write, handler);
      open->settle();
    } catch (const OutcomeUnknown&) {
      if constexpr (S::is_joined) restore_claim(write.key);
      throw;
    }
  }

  /// The claim may have been rolled back while later writes committed, and must stand in a retry's way.
  void restore_claim(std::string_view key) {
    const auto put_over = [&](Version expected) {
      return put(source_->owner(), {key, expected, claim_.value, claim_.ttl}, Patience::of(options()));
    };
    try {
      const PutResult result = put_over(claim_.expected);
      // The record that the claim replaced may have been rolled back with it.
      const Version found = result.current ? result.current->version : absent;
      if (!result && found < claim_.expected) put_over(found);
    } catch (const StoreError& error) {
      throw OutcomeUnknown(fmt::format(
          "idem: the transaction ended under the handler, and a retry may repeat its later writes: {}",
          error.what()));
    }
  }

  std::shared_ptr<S> source_;
  Duration wait_;
  std::unique_ptr<Open> open_;
  /// Only when joined.
  KeptClaim claim_;
};

}  // namespace idem::detail::sql
