// A code sent by SMS confirms a charge to the phone bill. The right code works once, and guesses are limited.

#include <string>

#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::sms_billing() {
  Effect bills;
  idem::MemoryStore store;
  const idem::TokenGuard confirmations{store, "carrier-billing"};
  const std::string phone = "+1-555-0100";
  const std::string sent = confirmations.issue_code(phone);
  const std::string typed = sent.substr(0, 3) + " " + sent.substr(3);

  at_once(8, [&](int) {
    if (typed.substr(0, 3) + typed.substr(4) == sent) bills.happen();
  });
  const int without = bills.take_count();

  at_once(8, [&](int) {
    if (confirmations.verify_code(phone, typed)) bills.happen();
  });
  return {without, bills.take_count()};
}
