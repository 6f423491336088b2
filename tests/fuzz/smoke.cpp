// Runs each fuzz target on its seeds and their nearest neighbours, with any compiler.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz.hpp"

int main() {
  for (const auto& [name, target] : idem::fuzz::targets()) {
    std::size_t inputs = 0;
    const auto run = [&inputs, check = target.check](std::string_view input) {
      // With no terminator and no spare capacity, AddressSanitizer sees a read past the end.
      const std::vector<char> exact(input.begin(), input.end());
      check({exact.data(), exact.size()});
      ++inputs;
    };
    fmt::print(stderr, "{}: ", name);
    for (const std::string& seed : target.seeds()) {
      run(seed);
      for (std::size_t at = 0; at < seed.size(); ++at) {
        run(seed.substr(0, at));
        run(std::string{seed}.erase(at, 1));
        for (const char byte : {'\0', '"', '%', '\xff'}) run(std::string{seed}.replace(at, 1, 1, byte));
      }
    }
    fmt::print(stderr, "{} inputs\n", inputs);
  }
}
