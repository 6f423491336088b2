// Two source files make the same guarded call, which shows that the headers can be included twice.

#include "pay.hpp"

#ifdef WITH_SQLITE
#include <idem/stores/sqlite.hpp>
#endif

int main() {
#ifdef WITH_SQLITE
  idem::SqliteStore store{"app.db"};
#else
  idem::MemoryStore store;
#endif
  idem::RequestIdRegistry<> payments{store, "payments"};
  int charges = 0;
  const auto first = pay(payments, charges);
  const auto second = payments.run({"ada", "request-1"}, [&] { return ++charges; });
  fmt::print("{}, {}, charged {}\n", first.status(), second.status(), charges);
}
