#include <future>
#include <set>
#include <vector>

#include "servers/mysql.hpp"
#include "servers/postgres.hpp"
#include "servers/redis.hpp"
#include "shop/shop.hpp"

namespace idem::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// A browser that has opened the checkout.
struct Visit {
  explicit Visit(const Shop& shop) : port(shop.port()) {
    const httplib::Response start = shop.get("/");
    const std::string set_cookie = start.get_header_value("Set-Cookie");
    cookie = set_cookie.substr(0, set_cookie.find(';'));
    const std::string address = start.get_header_value("Location");
    token = address.substr(address.find('=') + 1);
  }

  [[nodiscard]] httplib::Response order(const std::string& quantity) const {
    const httplib::Params fields{{"idempotency_token", token}, {"quantity", quantity}};
    return response_of(client_of(port).Post("/checkout", {{"Cookie", cookie}}, fields));
  }

  std::uint16_t port;
  std::string cookie;
  std::string token;
};

void check_checkout(const Shop& shop) {
  const std::vector<Visit> visits{Visit{shop}, Visit{shop}};
  std::vector<std::future<httplib::Response>> clicks(4);
  for (std::size_t i = 0; i < clicks.size(); ++i)
    clicks[i] = std::async(std::launch::async, [&, i] { return visits[i % 2].order("2"); });
  std::set<std::string> pages;
  for (auto& click : clicks) {
    const httplib::Response confirmation = click.get();
    CHECK(confirmation.status == 201);
    pages.insert(confirmation.body);
  }
  CHECK(pages.size() == 2);
  CHECK_THAT(visits[0].order("3").body, ContainsSubstring("sent already"));

  Visit thief{shop};
  thief.token = visits[0].token;
  CHECK(thief.order("2").status == 403);
  CHECK(Visit{shop}.order("10").status == 400);
  CHECK_THAT(shop.get("/checkout?token=%22%3E%3Cscript%3E").body, !ContainsSubstring("<script>"));
  CHECK(shop.stock() == 96);
}

void check_payments(const Shop& shop) {
  const auto pay = [&](const std::string& credentials, const std::string& key, const std::string& body) {
    const httplib::Headers headers{{"Authorization", credentials}, {"Idempotency-Key", key}};
    return response_of(client_of(shop.port()).Post("/payments", headers, body, "application/json"));
  };
  const httplib::Response first = pay("Bearer ann", "1", R"({"amount":2400})");
  CHECK(first.status == 201);
  CHECK(pay("Bearer ann", "1", R"({ "amount": 2400 })").body == first.body);
  CHECK(pay("Bearer ann", "1", R"({"amount":2401})").status == 422);
  CHECK(pay("Bearer bob", "1", R"({"amount":5})").status == 201);
  CHECK(pay("Bearer ann", "2", R"({"amount":-1})").status == 400);
  CHECK(pay("Bearer", "3", R"({"amount":1})").status == 401);
  CHECK(Json::parse(shop.get("/payments", {{"Authorization", "Bearer ann"}}).body) ==
        Json{{"count", 1}, {"total", 2400}});
  CHECK(shop.events("payments", "replayed") == 1);
}

void check_stock_edits(const Shop& shop) {
  const auto edit = [&](const httplib::Headers& headers) {
    return response_of(client_of(shop.port()).Put("/stock", headers, R"({"units":1})", "application/json"))
        .status;
  };
  const httplib::Headers seen{{"If-Match", shop.get("/stock").get_header_value("ETag")}};
  CHECK(edit({}) == 428);
  CHECK(edit(seen) == 200);
  CHECK(edit(seen) == 412);
  CHECK_THAT(Visit{shop}.order("2").body, ContainsSubstring("Not enough in stock"));
  CHECK(shop.stock() == 1);
}

void check_shop(const std::string& store) {
  INFO(store);
  const Shop shop{store, 20};
  check_checkout(shop);
  check_payments(shop);
  check_stock_edits(shop);
}

TEST_CASE("the shop works on SQLite and in memory") {
  const TempFolder folder;
  check_shop(folder / "shop.db");
  check_shop("memory");
}

TEST_CASE("the shop works on each server", "[.stores]") {
  check_shop(PostgresServer{}.url());
  check_shop(MysqlServer{}.url());
  check_shop(RedisServer{}.url());
}

TEST_CASE("the shop says why it cannot start") {
  const Shop running{"memory", 0};
  CHECK_THAT(run({SHOP_PROGRAM, "--store", "memory", "--port", std::to_string(running.port())}).output,
             ContainsSubstring("choose another with --port"));
  CHECK_THAT(run({SHOP_PROGRAM, "--port", "http"}).output, ContainsSubstring("--port takes a number"));
  CHECK_THAT(run({SHOP_PROGRAM, "--store"}).output, ContainsSubstring("Usage"));
}

}  // namespace
}  // namespace idem::test
