#include "support/store_under_test.hpp"

idem::AnyStore idem::test::store_under_test() { return MemoryStore{}; }
