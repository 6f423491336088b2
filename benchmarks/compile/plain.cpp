// The program whose compile time is measured, without and with `-include idem/idem.hpp`.

#include <chrono>
#include <thread>

#include <fmt/format.h>

int main() {
  std::this_thread::sleep_for(std::chrono::microseconds{1});
  fmt::print("charged {}\n", 1999);
}
