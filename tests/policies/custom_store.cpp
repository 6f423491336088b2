// Runs the shared suite on the example backend, which has no refinement at all.

#include <memory>

#include "map_store.hpp"
#include "support/store_under_test.hpp"

idem::AnyStore idem::test::store_under_test() { return std::make_shared<MapStore>(); }
