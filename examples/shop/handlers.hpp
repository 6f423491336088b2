#pragma once

// What the routes do. The handlers that order and charge know nothing of duplicates.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "books.hpp"
#include "pages.hpp"
#include "requests.hpp"

namespace shop {

inline std::string new_id() { return idem::Token::random().str().substr(0, 16); }

/// The token goes in the form's address, so the Back button finds the same one even if the page is reloaded.
inline void start_checkout(const Request& request, Response& response, const idem::TokenGuard<>& checkout) {
  std::string session = session_of(request);
  if (session.empty()) {
    session = idem::Token::random().str();
    response.set_header("Set-Cookie", "shop_session=" + session + "; Path=/; HttpOnly; SameSite=Lax");
  }
  response.set_redirect("/checkout?token=" + checkout.issue(*owner_of(session)).str(), 303);
}

inline void show_checkout(const Request& request, Response& response, const Books<>& books) {
  if (!request.has_param("token")) return response.set_redirect("/", 303);
  send(response, 200,
       checkout_page(request.get_param_value("token"), books.stock.read(product).value().value), html);
}

inline constexpr auto place_order = [](const Request& request, Response& response, const auto& books) {
  const std::optional<int> quantity = form_number(request, "quantity", most_in_one_order);
  if (!quantity) {
    const std::string advice = fmt::format("Order from 1 to {} teapots.", most_in_one_order);
    return send(response, 400, message_page("That quantity is not possible", advice), html);
  }
  const auto taken = books.stock.update(product, [&](int units) {
    return units >= *quantity ? std::optional{units - *quantity} : std::nullopt;
  });
  if (taken.status() == idem::UpdateStatus::declined)
    return send(response, 409, message_page("Not enough in stock", "Nothing has been ordered."), html);
  if (!taken) return send(response, 503, message_page("The shop is busy", "Reload to try again."), html);

  const std::string number = new_id();
  books.orders.create({*customer_of(request), number}, *quantity);
  send(response, 201, confirmation_page(number, *quantity), html);
};

inline constexpr auto charge = [](const Request& request, Response& response, const auto& books) {
  const int cents = json_number(request, "amount").value_or(0);
  if (cents == 0) return send_problem(response, 400, R"(Send a positive number of cents: {"amount": 2400}.)");
  const std::string id = new_id();
  books.charges.create({*account_of(request), id}, cents);
  send_json(response, 201, {{"id", id}, {"amount", cents}});
};

/// Reads every charge, which is fine for an example only.
inline void sum_charges(const Request& request, Response& response, const Books<>& books) {
  const std::optional<idem::Key> account = account_of(request);
  if (!account) {
    response.set_header("WWW-Authenticate", "Bearer");
    return send_problem(response, 401, "Send any secret as a bearer token.");
  }
  std::int64_t count = 0;
  std::int64_t total = 0;
  for (const idem::RecordInfo& record :
       books.charges.list({.limit = std::numeric_limits<std::size_t>::max()})) {
    if (record.key.parts().front() != account->str()) continue;
    ++count;
    total += books.charges.read(record.key).value().value;
  }
  send_json(response, 200, {{"count", count}, {"total", total}});
}

inline void show_stock(Response& response, int units, idem::Version version) {
  response.set_header("ETag", version.etag());
  send_json(response, 200, {{"units", units}});
}

inline void edit_stock(const Request& request, Response& response, const Books<>& books) {
  const std::optional<int> units = json_number(request, "units");
  if (!units) return send_problem(response, 400, R"(Send the new count: {"units": 100}.)");
  idem::Version seen;
  try {
    seen = idem::Version::parse(request.get_header_value("If-Match"));
  } catch (const idem::InvalidArgument&) {
    return send_problem(response, 428, "Send the ETag of GET /stock in If-Match.");
  }
  const idem::UpdateResult edit = books.stock.update_if(product, seen, *units);
  if (!edit) return send_problem(response, 412, "The stock has changed since you read it.");
  show_stock(response, *units, edit.version());
}

}  // namespace shop
