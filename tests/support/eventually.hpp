#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <thread>

namespace idem::test {

/// Long enough for a loaded machine under a sanitizer. Only a failing test waits it out.
inline constexpr std::chrono::seconds patience{60};

/// Polls until `holds()` is true. False if it still is not after `limit`.
template <std::predicate Predicate>
[[nodiscard]] bool eventually(Predicate holds, std::chrono::milliseconds limit = patience) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (auto pause = 1ms; !holds(); pause = std::min(pause * 2, 32ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace idem::test
