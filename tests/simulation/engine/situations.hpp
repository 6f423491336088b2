#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>

namespace idem::sim {

using Count = std::atomic<std::uint64_t>;

/// How often each situation was reached. One that is named anywhere in the code is here from the start, so a
/// workload that stops reaching it shows as a zero.
inline std::map<std::string_view, Count>& situations() {
  static std::map<std::string_view, Count> counts;
  return counts;
}

template <std::size_t Size>
struct SituationName {
  constexpr SituationName(const char (&name)[Size]) { std::copy_n(name, Size, text.begin()); }
  std::array<char, Size> text{};
};

template <SituationName Name>
inline Count& count_of = situations()[Name.text.data()];

}  // namespace idem::sim
