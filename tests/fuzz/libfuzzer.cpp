// Usage: idem_fuzz --<target> <corpus folder> [<libFuzzer option>...]

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "fuzz.hpp"

namespace {
idem::fuzz::Target chosen;
}

/// libFuzzer itself ignores arguments that start with two dashes.
// NOLINTNEXTLINE(readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  using namespace idem::fuzz;
  const auto target = *argc > 2 && std::string_view{(*argv)[1]}.starts_with("--")
                          ? targets().find((*argv)[1] + 2)
                          : targets().end();
  if (target == targets().end()) {
    fmt::print(stderr, "Usage: idem_fuzz --<target> <corpus folder, or one input> [<libFuzzer option>...]\n");
    std::exit(2);
  }
  chosen = target->second;
  const std::filesystem::path corpus = (*argv)[2];
  if (std::filesystem::is_regular_file(corpus)) return 0;
  std::filesystem::create_directories(corpus);
  int number = 0;
  for (const std::string& seed : chosen.seeds())
    std::ofstream{corpus / fmt::format("seed-{}", ++number)} << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen.check({reinterpret_cast<const char*>(data), size});
  return 0;
}
