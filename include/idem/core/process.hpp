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

namespace idem::detail {

/// Has `fork` call these functions, on systems that can fork. Any of them may be null.
inline void on_fork([[maybe_unused]] void (*before)(), [[maybe_unused]] void (*in_parent)(),
                    [[maybe_unused]] void (*in_child)()) noexcept {
#ifndef _WIN32
  pthread_atfork(before, in_parent, in_child);
#endif
}

/// Never zero, and different in the child after `fork`. State stamped with another generation
/// (randomness, claims, connections) is the parent's and must not be used.
inline std::uint32_t fork_generation() noexcept {
  static std::atomic<std::uint32_t> generation{1};
  [[maybe_unused]] static const bool watching = (on_fork(nullptr, nullptr, [] { ++generation; }), true);
  return generation.load(std::memory_order_relaxed);
}

/// "host:pid", which tells an operator where to look for a holder.
inline std::string process_name() {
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
