#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <idem/stores/redis/link.hpp>

namespace idem::redis::detail {

/// A host and port, or with port 0 the path of a Unix socket.
struct Endpoint {
  std::string host;
  std::uint16_t port = 0;

  [[nodiscard]] bool is_path() const noexcept { return port == 0; }
  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

inline std::string to_string(const Endpoint& endpoint) {
  if (endpoint.is_path()) return endpoint.host;
  if (endpoint.host.find(':') != std::string::npos)
    return fmt::format("[{}]:{}", endpoint.host, endpoint.port);
  return fmt::format("{}:{}", endpoint.host, endpoint.port);
}

/// The first answer that `question` gets from one of `candidates`. Each that fails moves to the back, and
/// none may use up the whole deadline, so that a frozen one cannot hide the others.
template <std::invocable<const Endpoint&, Deadline> Question>
auto ask_any(std::vector<Endpoint>& candidates, Deadline deadline, const Question& question) {
  for (std::size_t untried = candidates.size();; --untried) {
    try {
      const Duration share = std::min<Duration>(deadline.left() / 2, std::chrono::seconds{1});
      return question(candidates.front(), untried == 1 ? deadline : Deadline{share});
    } catch (const StoreError&) {
      std::rotate(candidates.begin(), candidates.begin() + 1, candidates.end());
      if (untried == 1) throw;
    }
  }
}

}  // namespace idem::redis::detail
