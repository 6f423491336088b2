#pragma once

#include <cstddef>

namespace idem {

/// The most arrays and objects that JSON may have one inside another.
inline constexpr std::size_t max_json_nesting = 256;

}  // namespace idem
