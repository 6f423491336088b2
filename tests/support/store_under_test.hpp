#pragma once

#include <idem/idem.hpp>

namespace idem::test {

/// The backend that the shared store suite runs on. Each backend's test executable defines it.
AnyStore store_under_test();

}  // namespace idem::test
