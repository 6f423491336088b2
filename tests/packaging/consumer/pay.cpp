#include "pay.hpp"

idem::Outcome<int> pay(idem::RequestIdRegistry<>& payments, int& charges) {
  return payments.run({"ada", "request-1"}, [&] { return ++charges; });
}
