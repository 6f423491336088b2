// The card is charged, but the reply is lost. The client retries with the same request id and gets the
// receipt.

#include <chrono>
#include <string>

#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::payment_retry() {
  using namespace std::chrono_literals;
  Effect charges;
  const auto charge = [&] { return fmt::format("receipt-{}", charges.happen()); };

  // The first reply never arrives. Then the client retries just as the user presses the button again.
  const auto client = [](const auto& send) {
    send();
    at_once(2, [&](int) { send(); });
  };

  client(charge);
  const int without = charges.take_count();

  idem::MemoryStore store;
  const idem::RequestIdRegistry payments{store, "payments", {.wait = 5s}};
  const std::string request_id = idem::new_request_id();  // made once, by the client
  const std::string body = R"({"amount":1999,"currency":"EUR"})";

  client([&] { return payments.run({"user-7", request_id}, idem::fingerprint(body), charge).value(); });
  return {without, charges.take_count()};
}
