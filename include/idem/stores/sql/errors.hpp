#pragma once

#include <optional>
#include <string>

#include <idem/store/store.hpp>

namespace idem::detail::sql {

/// Whose transaction a connection is in. The application's cannot have committed during a call of the store.
enum class Owner { store, application };

/// The server hung up or stayed silent, so a commit that was sent may have landed.
class ConnectionLost : public StoreError {
 public:
  explicit ConnectionLost(const std::string& cause) : StoreError(cause, Applied::maybe) {}
};

/// A claim's write, kept to be made again if the transaction is rolled back under the handler.
struct KeptClaim {
  Version expected;
  std::string value;
  Duration ttl{};
};

/// Some of the handler's writes may have been committed, so the claim is left to fall in doubt.
[[noreturn]] inline void throw_ended_by_handler() {
  throw OutcomeUnknown(
      "idem: the handler ended the transaction itself or ran on after its end, so its result is not "
      "recorded");
}

/// For a transaction that ended under the handler; `survivor` is what the claimed key holds now.
[[noreturn]] inline void throw_ended(const std::optional<Entry>& survivor, Version claim) {
  if (survivor && survivor->version == claim) throw_ended_by_handler();
  throw TransactionAborted(
      "idem: the transaction was rolled back under the handler, by the database or by the handler itself");
}

[[noreturn]] inline void throw_swallowed_failure(std::string_view cause) {
  throw StoreError(fmt::format("idem: the handler returned although its statement failed, so its writes are "
                               "undone: {}",
                               trimmed(cause)),
                   Applied::no);
}

[[noreturn]] inline void throw_key_busy() {
  throw KeyBusy("idem: another transaction held the lock for longer than the wait");
}

/// Runs clean-up or housekeeping whose failure must not replace the call's own answer.
template <class Work>
bool attempt(Work&& work) noexcept {
  try {
    work();
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace idem::detail::sql
