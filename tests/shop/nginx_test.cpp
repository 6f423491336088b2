// Two shops behind nginx share PostgreSQL, while replies are dropped and the shops are killed.
//
//     clients -> proxy -> nginx -> twice: (proxy -> shop) -> PostgreSQL

#include <array>
#include <atomic>
#include <fstream>
#include <future>
#include <set>
#include <vector>

#include <idem/retry/httplib.hpp>

#include "servers/postgres.hpp"
#include "shop/shop.hpp"
#include "support/proxy.hpp"

namespace idem::test {
namespace {

using namespace std::chrono_literals;

class Nginx {
 public:
  Nginx(std::uint16_t first, std::uint16_t second) {
    std::ofstream{folder_ / "nginx.conf"} << fmt::format(R"(
      daemon off; master_process off; pid nginx.pid; events {{}}
      http {{
        access_log off;
        client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
        upstream shops {{ server 127.0.0.1:{} max_fails=0; server 127.0.0.1:{} max_fails=0; }}
        server {{
          listen 127.0.0.1:{};
          location / {{ proxy_pass http://shops; proxy_set_header X-Request-Id $request_id; }}
        }}
      }})",
                                                         first, second, port_);
    process_.emplace(std::vector<std::string>{find_program("nginx", "nginx"), "-p", folder_.path(), "-c",
                                              "nginx.conf", "-e", "stderr"});
    process_->wait_for_port(port_);
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }

 private:
  TempFolder folder_;
  std::uint16_t port_ = free_port();
  std::optional<Process> process_;
};

std::string payment(int cents) { return Json{{"amount", cents}}.dump(); }

Json pay_with_curl(std::uint16_t port, int cents) {
  const TempFolder folder;
  run_checked({find_program("curl", "curl"),
               "--silent",
               "--show-error",
               "--noproxy",
               "*",
               "--fail",
               "--retry",
               "30",
               "--retry-delay",
               "1",
               "--retry-all-errors",
               "--header",
               "Authorization: Bearer ann",
               "--header",
               fmt::format("Idempotency-Key: \"payment-{}\"", cents),
               "--json",
               payment(cents),
               "--output",
               folder / "receipt",
               fmt::format("http://127.0.0.1:{}/payments", port)});
  return Json::parse(std::ifstream{folder / "receipt"});
}

Json pay_with_retry_helper(std::uint16_t port, int cents) {
  const auto send = [&](const std::string& id) {
    const httplib::Headers headers{{"Authorization", "Bearer ann"}, {"Idempotency-Key", id}};
    return client_of(port).Post("/payments", headers, payment(cents), "application/json");
  };
  return Json::parse(response_of(retry(send, judge_httplib, {.max_tries = 30, .max_pause = 1s})).body);
}

TEST_CASE("1,000 payments through dropped replies and killed shops make exactly 1,000 charges", "[.nginx]") {
  constexpr int payments = 1000;
  const PostgresServer postgres;
  std::array<Shop, 2> shops{Shop{postgres.url() + "?application_name=shop0", 20},
                            Shop{postgres.url() + "?application_name=shop1", 20}};
  std::array<Proxy, 2> links{Proxy{shops[0].port()}, Proxy{shops[1].port()}};
  const Nginx nginx{links[0].port(), links[1].port()};
  Proxy front{nginx.port()};

  std::atomic<int> started = 0;
  std::vector<Json> receipts(payments);
  const auto client = [&] {
    for (int cents = 0; (cents = ++started) <= payments;) {
      if (cents % 20 == 5) front.drop_next_reply();
      if (cents % 20 == 15) links.at(static_cast<std::size_t>(cents / 20 % 2)).drop_next_reply();
      const auto pay = cents % 2 == 0 ? pay_with_curl : pay_with_retry_helper;
      receipts[static_cast<std::size_t>(cents - 1)] = pay(front.port(), cents);
    }
  };
  std::vector<std::future<void>> clients(12);
  for (auto& running : clients) running = std::async(std::launch::async, client);

  // A shop is killed only when, frozen, it is seen to hold writes that it has not committed.
  int killed_in_transaction = 0;
  for (std::size_t round = 0; round < 4; ++round) {
    Shop& victim = shops.at(round % 2);
    REQUIRE(eventually([&] { return started > static_cast<int>(round + 1) * payments / 6; }));
    int open = 0;
    do {
      victim.process().thaw();
      std::this_thread::sleep_for(30ms);
      victim.process().freeze();
      open = std::stoi(postgres.admin(fmt::format(
          "SELECT count(backend_xid) FROM pg_stat_activity WHERE application_name = 'shop{}'", round % 2)));
    } while (open == 0 && started < payments);
    killed_in_transaction += open;
    victim.start();
  }
  for (auto& running : clients) running.get();

  std::set<std::string> promised;
  for (std::size_t i = 0; i < receipts.size(); ++i) {
    REQUIRE(receipts[i].at("amount") == i + 1);
    promised.insert(receipts[i].at("id").get<std::string>());
  }
  std::istringstream rows{
      postgres.admin("SELECT right(record_key, 16) FROM idem_records WHERE record_key LIKE '%charges:%'")};
  const std::multiset<std::string> charged{std::istream_iterator<std::string>{rows}, {}};
  CHECK(charged.size() == payments);
  CHECK(std::ranges::equal(charged, promised));
  CHECK(Json::parse(shops[0].get("/payments", {{"Authorization", "Bearer ann"}}).body) ==
        Json{{"count", payments}, {"total", payments * (payments + 1) / 2}});

  const std::size_t dropped = front.faults() + links[0].faults() + links[1].faults();
  fmt::print("{} charges; {} replies dropped; 4 kills, with {} transactions open\n", charged.size(), dropped,
             killed_in_transaction);
  CHECK(dropped >= 50);
  CHECK(killed_in_transaction > 0);
}

}  // namespace
}  // namespace idem::test
