#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <idem/core/process.hpp>

namespace idem::detail {

/// One `T` for each process. After `fork`, the child makes its own and never touches the parent's: the
/// mutexes in it may be locked for good, and closing its connections would end the parent's sessions.
template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (Slot* const slot = slot_.load(); is_ours(slot)) delete slot;
  }

  /// `arguments` construct it on first use.
  template <class... Arguments>
  T& get(const Arguments&... arguments) {
    Slot* slot = slot_.load();
    if (is_ours(slot)) return slot->value;
    std::unique_ptr<Slot> fresh{new Slot{T{arguments...}, fork_generation()}};
    return slot_.compare_exchange_strong(slot, fresh.get()) ? fresh.release()->value : slot->value;
  }

 private:
  struct Slot {
    T value;
    std::uint32_t generation;
  };

  static bool is_ours(const Slot* slot) noexcept {
    return slot != nullptr && slot->generation == fork_generation();
  }

  std::atomic<Slot*> slot_{nullptr};
};

}  // namespace idem::detail
