// The checkout page in headless Chromium, driven through WebDriver.

#include <unistd.h>

#include "shop/shop.hpp"

namespace idem::test {
namespace {

class Browser {
 public:
  Browser() {
    driver_.wait_for_port(port_);
    Json flags{"--headless",
               "--disable-gpu",
               "--disable-quic",
               "--no-first-run",
               "--disable-sync",
               "--disable-background-networking",
               "--disable-component-update",
               "--disable-dev-shm-usage",
               "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
               "--user-data-dir=" + profile_ / "data"};
    if (geteuid() == 0) flags.push_back("--no-sandbox");
    const Json chromium{{"binary", find_program("chromium", "chromium")}, {"args", flags}};
    const Json session =
        command("", {{"capabilities", {{"alwaysMatch", {{"goog:chromeOptions", chromium}}}}}});
    session_ += '/' + session.at("sessionId").get<std::string>();
  }
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser() { client_of(port_).Delete(session_); }

  Json command(const std::string& name, const Json& arguments = Json::object()) {
    const auto response =
        response_of(client_of(port_).Post(session_ + name, arguments.dump(), "application/json"));
    if (response.status != 200) throw std::runtime_error{name + " failed: " + response.body};
    return Json::parse(response.body).at("value");
  }

  Json script(const std::string& code) {
    return command("/execute/sync", {{"script", code}, {"args", Json::array()}});
  }

  /// WebDriver's own clicks wait for the page that the first one loads. These come from the page's timers.
  void click_button(int times) {
    script(fmt::format(
        "for (let i = 0; i < {}; ++i) setTimeout(() => document.querySelector('button').click(), i * 250)",
        times));
  }

  /// Waits for the confirmation, and gives its order number.
  std::string order_number() {
    Json number;
    const bool shown = eventually([&] {
      return (number = script("return document.getElementById('order')?.textContent")).is_string();
    });
    if (!shown)
      throw std::runtime_error{"no confirmation, but: " + script("return document.body.innerText").dump()};
    return number;
  }

 private:
  TempFolder profile_;
  std::uint16_t port_ = free_port();
  Process driver_{{find_program("chromedriver", "chromium-driver"), fmt::format("--port={}", port_)}};
  std::string session_ = "/session";
};

TEST_CASE("a double click, going back, and a reload each give one order and its confirmation", "[.browser]") {
  const TempFolder folder;
  const Shop shop{folder / "shop.db", 1500};
  Browser browser;
  int orders = 0;
  std::string last_number;
  const auto order = [&](int clicks) {
    browser.command("/url", {{"url", fmt::format("http://127.0.0.1:{}/", shop.port())}});
    browser.click_button(clicks);
    const std::string number = browser.order_number();
    CHECK(number != std::exchange(last_number, number));
    ++orders;
  };
  // The count of replays shows that the browser really did send the form twice.
  const auto check_sent_twice_and_ordered_once = [&] {
    CHECK(browser.order_number() == last_number);
    CHECK(shop.events("checkout", "replayed") == orders);
    CHECK(shop.stock() == 100 - orders);
  };

  order(2);
  check_sent_twice_and_ordered_once();

  order(1);
  browser.command("/back");
  browser.click_button(1);
  check_sent_twice_and_ordered_once();

  order(1);
  browser.command("/back");
  browser.command("/refresh");
  browser.click_button(1);
  check_sent_twice_and_ordered_once();

  order(1);
  browser.command("/refresh");
  check_sent_twice_and_ordered_once();
}

}  // namespace
}  // namespace idem::test
