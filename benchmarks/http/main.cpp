// Times guarded routes under wrk, and the fingerprint of each kind of body.
// Usage: bench_http quick|full <path of fresh_keys.lua>

#include <string>
#include <vector>

#include "parts.hpp"

int main(int argc, char** argv) {
  using namespace bench;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const Effort effort = arguments.at(0) == "quick" ? Effort::quick : Effort::full;
  race_routes(effort, arguments.at(1));
  time_fingerprints(effort);
}
