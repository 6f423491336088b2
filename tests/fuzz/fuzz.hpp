#pragma once

#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <idem/core/url.hpp>

namespace idem::fuzz {

/// Properties that must hold for every input, and some inputs to start from.
struct Target {
  void (*check)(std::string_view input);
  std::vector<std::string> (*seeds)();
};

inline std::map<std::string, Target, std::less<>>& targets() {
  static std::map<std::string, Target, std::less<>> all;
  return all;
}

/// `name` is that of the target's file.
inline bool add_target(const char* name, Target target) { return targets().emplace(name, target).second; }

inline void expect(bool holds, std::string_view property) {
  if (holds) return;
  fmt::print(stderr, "Broken property: {}\n", property);
  std::abort();
}

/// What `parse` gives, or none if it throws Refusal. Any other exception ends the run.
template <class Refusal, std::invocable Parse>
auto unless(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

/// Takes the input's next field. Fields end at a tilde.
inline std::string next_field(std::string_view& input) { return std::string{detail::take_until(input, "~")}; }

/// Every byte as %XX.
inline std::string all_escaped(std::string_view bytes) {
  std::string text;
  for (const char& byte : bytes) text += '%' + detail::hex({&byte, 1});
  return text;
}

}  // namespace idem::fuzz
