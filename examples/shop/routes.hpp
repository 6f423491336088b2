#pragma once

// Where the shop meets idem.

#include <chrono>
#include <cstdio>
#include <thread>

#include <idem/http/httplib.hpp>
#include <idem/metrics.hpp>

#include "handlers.hpp"

namespace shop {

/// Gives a handler the books: on a SQL store, inside the transaction that records its response.
/// It then pauses, as a call to a bank would, so that there is time to click twice.
template <class Store, class Handler>
auto with_books(const Store& store, const Books<>& books, std::chrono::milliseconds pause, Handler handler) {
  const auto slow = [=](const Request& request, Response& response, const auto& open_books) {
    handler(request, response, open_books);
    std::this_thread::sleep_for(pause);
  };
  if constexpr (idem::TransactionalStore<Store>) {
    return idem::http::in_transaction([=](const Request& request, Response& response, auto& transaction) {
      slow(request, response, books.on(store.join(transaction.native())));
    });
  } else {
    return [=](const Request& request, Response& response) { slow(request, response, books); };
  }
}

inline void log(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    fmt::print(stderr, "shop: {}\n", thrown.what());
  }
}

/// The routes that need no guard: a repeated edit of the stock is a conflict, and the others change nothing.
inline void add_plain_routes(httplib::Server& server, const Books<>& books,
                             const idem::TokenGuard<>& checkout, const idem::Metrics& metrics) {
  server.Get("/", [=](const Request& in, Response& out) { start_checkout(in, out, checkout); });
  server.Get("/checkout", [=](const Request& in, Response& out) { show_checkout(in, out, books); });
  server.Get("/payments", [=](const Request& in, Response& out) { sum_charges(in, out, books); });
  server.Put("/stock", [=](const Request& in, Response& out) { edit_stock(in, out, books); });
  server.Get("/stock", [=](const Request&, Response& out) {
    const auto stock = books.stock.read(product).value();
    show_stock(out, stock.value, stock.version);
  });
  server.Get("/metrics", [=](const Request&, Response& out) {
    out.set_content(metrics.prometheus(), idem::Metrics::content_type);
  });
  server.set_exception_handler([](const Request&, Response& out, const std::exception_ptr& error) {
    log(error);
    send_problem(out, 503, "The shop cannot reach its store.");
  });
}

template <class Store>
void add_routes(httplib::Server& server, const Store& store, std::chrono::milliseconds pause) {
  const idem::Metrics metrics;
  const Books<> books{
      {store, "stock", idem::of<int>, {.on_event = metrics}}, {store, "orders"}, {store, "charges"}};
  books.stock.create(product, 100);

  // Without a transaction, a handler that throws may have made some of its writes.
  constexpr auto thrown =
      idem::TransactionalStore<Store> ? idem::OnException::failed : idem::OnException::in_doubt;
  const idem::TokenGuard checkout{store, "checkout", {.on_exception = thrown, .on_event = metrics}};
  const idem::RequestIdRegistry payments{store, "payments", {.on_exception = thrown, .on_event = metrics}};

  server.Post("/checkout",
              idem::http::guard(checkout, customer_of, with_books(store, books, pause, place_order),
                                {.render = problem_page, .on_error = log}));
  server.Post("/payments", idem::http::guard(payments, account_of, with_books(store, books, pause, charge),
                                             {.on_error = log}));
  add_plain_routes(server, books, {store, "checkout"}, metrics);
}

}  // namespace shop
