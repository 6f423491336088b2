#include "pages.hpp"

#include <utility>

#include <fmt/format.h>

#include "books.hpp"

namespace shop {
namespace {

constexpr std::string_view style = R"(
body { margin: 0; padding: 2rem 1rem; background: #f4f1ea; color: #23211d; font: 1rem/1.5 system-ui, sans-serif }
main { max-width: 26rem; margin: auto; padding: 1.5rem 2rem; background: #fff; border-radius: .6rem;
       box-shadow: 0 1px 4px #0002 }
header, .hint { color: #6b665c; font-size: .85rem }
h1 { margin: .25rem 0 1rem; font-size: 1.5rem }
.row { display: flex; justify-content: space-between; align-items: center; padding: .6rem 0;
       border-top: 1px solid #e6e1d6 }
input { width: 3.5rem; padding: .3rem; font: inherit }
button { width: 100%; margin-top: .75rem; padding: .7rem; border: 0; border-radius: .4rem; background: #1f6b4f;
         color: #fff; font: inherit; cursor: pointer }
a { color: #1f6b4f }
)";

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char byte : text) {
    const bool special = std::string_view{"&<>\"'"}.contains(byte);
    safe += special ? fmt::format("&#{};", int{byte}) : std::string(1, byte);
  }
  return safe;
}

std::string euros(int cents) { return fmt::format("€{}.{:02}", cents / 100, cents % 100); }

std::string page(std::string_view title, std::string_view content) {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{0}</title>
<style>{1}</style>
<main>
<header>The idem shop</header>
<h1>{0}</h1>
{2}
</main>
</html>
)",
                     escaped(title), style, content);
}

std::pair<std::string_view, std::string_view> words_for(idem::http::ProblemKind kind) {
  using enum idem::http::ProblemKind;
  switch (kind) {
    case mismatch:
      return {"This form was sent already", "It had other details then. Nothing more has been ordered."};
    case in_progress:
      return {"Your order is being placed", "Reload this page in a moment to see it."};
    case in_doubt:
    case not_replayable:
      return {"We are checking on your order", "It may have been placed, so please do not order again yet."};
    case unavailable:
    case failed:
      return {"Something went wrong", "Reload this page to try again. You will not get a second order."};
    default:
      return {"This form has expired", "Nothing has been ordered with this request."};
  }
}

}  // namespace

std::string checkout_page(std::string_view token, int units_in_stock) {
  return page("Checkout",
              fmt::format(R"(<form method="post" action="/checkout">
<input type="hidden" name="idempotency_token" value="{}">
<div class="row"><span>Cast-iron teapot</span><b>{}</b></div>
<div class="row"><span>In stock</span><span>{}</span></div>
<label class="row">Quantity <input type="number" name="quantity" value="1" min="1" max="{}" required></label>
<button>Place order</button>
</form>
<p class="hint">Click twice, go back and send it again, or reload the confirmation: you get one order.</p>)",
                          escaped(token), euros(price_in_cents), units_in_stock, most_in_one_order));
}

std::string confirmation_page(std::string_view order_number, int quantity) {
  return page("Thank you", fmt::format(R"(<div class="row"><span>Order</span><b id="order">{}</b></div>
<div class="row"><span>{} × Cast-iron teapot</span><b>{}</b></div>
<p><a href="/">Start a new order</a></p>)",
                                       escaped(order_number), quantity, euros(quantity * price_in_cents)));
}

std::string message_page(std::string_view title, std::string_view text) {
  return page(title, fmt::format(R"(<p>{}</p><p><a href="/">Start a new order</a></p>)", escaped(text)));
}

idem::http::Response problem_page(const idem::http::Problem& problem) {
  const auto [title, text] = words_for(problem.kind);
  // A browser has no way to answer a 401 here.
  return {problem.status == 401 ? 403 : problem.status, {{"Content-Type", html}}, message_page(title, text)};
}

}  // namespace shop
