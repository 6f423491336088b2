#pragma once

#include <cstddef>
#include <string>

#include "../race.hpp"

namespace bench {

/// An order with as many lines as fit, padded to `bytes` bytes.
std::string json_order(std::size_t bytes);

void race_routes(Effort effort, const std::string& script);
void time_fingerprints(Effort effort);

}  // namespace bench
