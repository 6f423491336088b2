// plain.cpp with one guarded call, which instantiates the protocol and MemoryStore.

#include <idem/idem.hpp>

int main() {
  const idem::RequestIdRegistry payments{idem::MemoryStore{}, "payments"};
  fmt::print("charged {}\n", payments.run("request-1", [] { return 1999; }).value());
}
