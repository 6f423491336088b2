#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string>

#ifdef _WIN32
#include <process.h>
#else
#include <pthread.h>
#include <unistd.h>
#endif

#include <idem/core/hints.hpp>

namespace idem::detail {

/// Has `fork` call these functions, on systems that can fork. Any of them may be null.
inline void on_fork([[maybe_unused]] void (*before)(), [[maybe_unused]] void (*in_parent)(),
                    [[maybe_unused]] void (*in_child)()) noexcept {
#ifndef _WIN32
  pthread_atfork(before, in_parent, in_child);
#endif
}

inline std::atomic<std::uint32_t> current_generation{0};

IDEM_COLD inline std::uint32_t watch_forks() noexcept {
  [[maybe_unused]] static const bool watching =
      (on_fork(nullptr, nullptr, [] { ++current_generation; }), ++current_generation != 0);
  return current_generation;
}

/// Never zero, and different in the child after `fork`. State stamped with another generation
/// (randomness, claims, connections) is the parent's and must not be used.
inline std::uint32_t fork_generation() noexcept {
  const std::uint32_t generation = current_generation.load(std::memory_order_relaxed);
  if (generation != 0) [[likely]]
    return generation;
  return watch_forks();
}

/// "host:pid", which tells an operator where to look for a holder.
IDEM_COLD inline std::string process_name() {
#ifdef _WIN32
  const char* const host = std::getenv("COMPUTERNAME");
  return std::string{host != nullptr ? host : ""} + ':' + std::to_string(_getpid());
#else
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::string{host.data()} + ':' + std::to_string(getpid());
#endif
}

}  // namespace idem::detail
