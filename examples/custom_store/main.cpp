// Holds a backend of one's own to the Store contract.

#include <idem/testing/conformance.hpp>

#include "map_store.hpp"

int main() {
  MapStore store;
  const auto report = idem::testing::check_conformance(store);
  fmt::print("{}\n", report);
  return report ? 0 : 1;
}
