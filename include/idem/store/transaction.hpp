#pragma once

#include <concepts>

#include <idem/store/store.hpp>

namespace idem {

/// One guarded call's share of a database transaction: a whole transaction, or a savepoint in the
/// application's own. It is used by one thread, in this order:
///
///  1. `put_if`, until one applies (the claim). That locks the key to the end. A key locked by another
///     transaction gives KeyBusy once the wait is over.
///  2. The handler works on `native()`.
///  3. `commit(write)` replaces the claim and commits; or `undo_and_commit(write)` first undoes all that
///     happened since the claim, keeping the key locked.
///
/// Destroying it at any earlier point rolls it back. Each call throws TransactionAborted if the server has
/// killed the transaction, also under the handler. Only a commit's StoreError may say `Applied::maybe`.
template <class T>
concept Transaction = Store<T> && requires(T& transaction, const Write& write) {
  transaction.native();
  transaction.commit(write);
  transaction.undo_and_commit(write);
};

/// `transaction(wait)` opens a Transaction that waits for a locked key at least as long as `wait`.
template <class S>
concept TransactionalStore = Store<S> && requires(S& store, Duration wait) {
  { store.transaction(wait) } -> Transaction;
};

/// What a SQL store's `join` gives: a store whose every write is part of a transaction that the application
/// opened and will end. It says so with `static constexpr bool is_joined = true`.
template <class S>
concept JoinedStore = TransactionalStore<S> && StoreHandle<S> && S::is_joined;

}  // namespace idem
