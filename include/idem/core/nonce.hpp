#pragma once

#include <cstdint>

#include <idem/core/process.hpp>
#include <idem/core/random.hpp>

namespace idem::detail {

/// 128 bits that mark one call's writes, so that it knows them again after a lost reply. Zero means nobody.
/// A nonce has to be unique, not secret: each thread draws one at random and counts on from there.
struct Nonce {
  std::uint64_t thread = 0;
  std::uint64_t serial = 0;

  explicit operator bool() const noexcept { return thread != 0; }
  friend bool operator==(Nonce, Nonce) = default;
};

/// What one call leaves for its thread's next.
struct ThreadState {
  Nonce last_nonce;
  std::uint32_t generation = 0;
  /// How many calls on this thread's stack have a claim.
  std::uint32_t claims_on_stack = 0;
  /// Whether this thread's last `run` was a replay.
  bool replayed = false;
};

inline thread_local ThreadState thread_state;

/// Whether a call keeps its thread until it ends (`run`), or may move to another (`begin`).
enum class Tenure : std::uint8_t { movable, on_thread };

IDEM_COLD inline void reseed_nonces() {
  thread_state.last_nonce = {secure_random<std::uint64_t>() | 1, secure_random<std::uint64_t>() << 1};
  thread_state.generation = fork_generation();
}

inline Nonce new_nonce(Tenure tenure = Tenure::movable) {
  ThreadState& state = thread_state;
  // Parent and child would otherwise draw the same nonce, and both "win" a claim.
  if (state.generation != fork_generation()) [[unlikely]]
    reseed_nonces();
  state.last_nonce.serial += 2;
  return {state.last_nonce.thread, state.last_nonce.serial + (tenure == Tenure::on_thread ? 1 : 0)};
}

/// True if the call that drew `nonce` is taken to be further up this thread's stack. The count tells it from
/// an earlier call whose record is still pending because its last write failed.
inline bool encloses_this_call(Nonce nonce) noexcept {
  return thread_state.claims_on_stack != 0 && nonce.thread == thread_state.last_nonce.thread &&
         nonce.serial % 2 == 1;
}

}  // namespace idem::detail
