#pragma once

#include <concepts>
#include <exception>
#include <stdexcept>
#include <string>

namespace idem {

/// The base of everything that idem throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bad key, option or value. Nothing ran and nothing was written.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// A stored record or result is damaged, foreign or in a newer format. It is left as it is.
class UnreadableRecord : public Error {
 public:
  using Error::Error;
};

/// A value was asked of an outcome or a step that has none.
class NoValue : public Error {
 public:
  using Error::Error;
};

/// Nobody can tell whether an effect happened. A handler throws it to leave its key in doubt.
class OutcomeUnknown : public Error {
 public:
  using Error::Error;
};

/// What a store knows about a write that failed.
enum class Applied { no, maybe };

/// The store is down, full or misconfigured.
class StoreError : public Error {
 public:
  /// Only a write that surely changed nothing, now or later, may say `Applied::no`.
  explicit StoreError(const std::string& cause, Applied applied = Applied::maybe)
      : Error(cause), applied_(applied) {}

  /// Whether the failed write may have landed, or may yet land.
  [[nodiscard]] bool may_have_applied() const noexcept { return applied_ == Applied::maybe; }

 private:
  Applied applied_;
};

/// The store has no room for a write, and evicts nothing to make some.
class StoreFull : public StoreError {
 public:
  explicit StoreFull(const std::string& cause) : StoreError(cause, Applied::no) {}
};

/// Unfinished work holds the key, such as a transaction that did not end within the wait.
class KeyBusy : public StoreError {
 public:
  /// Who holds the key.
  enum class Holder { other, this_thread };

  explicit KeyBusy(const std::string& cause, Holder holder = Holder::other)
      : StoreError(cause, Applied::no), holder_(holder) {}

  /// True when waiting is futile, because the caller would be waiting for itself.
  [[nodiscard]] bool nested() const noexcept { return holder_ == Holder::this_thread; }

 private:
  Holder holder_;
};

/// The server killed the transaction (deadlock, serialization failure, lost connection).
/// Nothing in it took effect: roll back and run the whole transaction again.
class TransactionAborted : public StoreError {
 public:
  explicit TransactionAborted(const std::string& cause) : StoreError(cause, Applied::no) {}
};

namespace detail {

/// The text of an exception.
inline std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    return thrown.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

/// Whether `error` is an E.
template <std::derived_from<std::exception> E>
bool holds(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const E&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace detail
}  // namespace idem
