// Catch2 2 is a single header whose implementation one source file must compile.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
