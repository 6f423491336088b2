#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <idem/core/bytes.hpp>

namespace idem {

/// The most steps that one key may save. Each step rewrites the record with all the steps before it.
inline constexpr std::size_t max_steps = 256;

namespace detail {

/// A finished step. Steps live in their key's own record, so they can neither expire before it nor outlive
/// it, and a superseded holder cannot save one.
struct Step {
  std::string_view name;
  /// None if it was too large or could not be encoded.
  std::optional<std::string_view> result;
};

inline void append_step(std::string& steps, const Step& step) {
  std::string bytes;
  append_sized(bytes, step.name);
  bytes += step.result ? '\1' : '\0';
  append_sized(bytes, step.result.value_or(std::string_view{}));
  steps += bytes;
}

inline std::vector<Step> read_steps(std::string_view steps) {
  std::vector<Step> list;
  for (Reader in{steps}; !in.empty();) {
    const std::string_view name = in.sized();
    const bool kept = in.byte() != 0;
    const std::string_view result = in.sized();
    list.push_back({name, kept ? std::optional{result} : std::nullopt});
  }
  return list;
}

}  // namespace detail
}  // namespace idem
