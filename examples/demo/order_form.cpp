// A form carries a one-shot token. However often it is submitted, there is one order, and every click sees
// it.

#include <string>

#include <idem/idem.hpp>

#include "demo.hpp"

demo::Counts demo::order_form() {
  Effect orders;
  const auto place_order = [&] { return fmt::format("order-{}", orders.happen()); };

  at_once(8, [&](int) { place_order(); });
  const int without = orders.take_count();

  idem::MemoryStore store;
  const idem::TokenGuard checkout{store, "checkout"};
  const std::string user = "user-7";
  const std::string hidden_field = checkout.issue(user).str();  // when the page is rendered

  at_once(8, [&](int) {
    const std::string form = "item=tea&quantity=2";
    const auto order = checkout.run(user, idem::Token{hidden_field}, idem::fingerprint(form), place_order);
    order.value();  // the duplicates waited for the first click, so each has its order id
  });
  return {without, orders.take_count()};
}
