#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>

#ifdef _WIN32
#include <random>
#else
#include <sys/random.h>
#endif

#include <idem/core/error.hpp>
#include <idem/core/process.hpp>
#include <idem/core/text.hpp>

namespace idem {
namespace detail {

/// The most that the system hands out in one call.
using EntropyBlock = std::array<char, 256>;

IDEM_APART inline EntropyBlock system_entropy() {
  EntropyBlock block{};
#ifdef _WIN32
  std::random_device device;
  for (char& byte : block) byte = static_cast<char>(device());
#else
  if (getentropy(block.data(), block.size()) != 0) throw Error("idem: the system gave no random bytes");
#endif
  return block;
}

/// A value whose every bit is unguessable.
template <class T>
  requires std::is_trivially_copyable_v<T> && (sizeof(T) <= sizeof(EntropyBlock))
T secure_random() {
  struct Pool {
    EntropyBlock block;
    std::size_t left;
    std::uint32_t generation;
  };
  thread_local Pool pool{};
  // A forked child must not hand out the bytes that its parent will.
  if (pool.left < sizeof(T) || pool.generation != fork_generation()) {
    pool = {system_entropy(), sizeof(EntropyBlock), fork_generation()};
  }
  pool.left -= sizeof(T);
  T value;
  std::memcpy(&value, pool.block.data() + pool.left, sizeof(T));
  return value;
}

}  // namespace detail

/// A random UUID (version 4). Make one per operation, and send the same one with every retry.
[[nodiscard]] inline std::string new_request_id() {
  auto bytes = detail::secure_random<std::array<char, 16>>();
  bytes[6] = static_cast<char>((bytes[6] & 0x0f) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3f) | 0x80);
  std::string id = detail::hex({bytes.data(), bytes.size()});
  for (const std::size_t dash : {8U, 13U, 18U, 23U}) id.insert(dash, 1, '-');
  return id;
}

}  // namespace idem
