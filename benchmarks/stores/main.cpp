// Times idem on each store.
// Usage: bench_stores quick|full policies|postgres|mariadb|mysql|sqlite|redis <npm folder>|scale [<store>]

#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "parts.hpp"

int main(int argc, char** argv) {
  using namespace bench;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const Effort effort = arguments.at(0) == "quick" ? Effort::quick : Effort::full;
  const std::string detail = arguments.size() > 2 ? arguments[2] : "";
  const std::map<std::string, std::function<void(Effort)>> parts{
      {"policies", tour_memory},
      {"postgres", race_postgres},
      // IDEM_SERVER_PATH decides which of the two runs.
      {"mariadb", race_mysql},
      {"mysql", race_mysql},
      {"sqlite", race_sqlite},
      {"redis", [&](Effort given) { race_redis(given, detail); }},
      {"scale", [&](Effort given) { race_at_scale(given, detail); }}};
  // A process that has never had a second thread gets cheaper mutexes and allocations than any server does.
  std::thread{[] {}}.join();
  parts.at(arguments.at(1))(effort);
}
