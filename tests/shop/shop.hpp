#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <httplib.h>
#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace idem::test {

using Json = nlohmann::json;

inline httplib::Client client_of(std::uint16_t port) {
  httplib::Client client{"127.0.0.1", port};
  client.set_read_timeout(patience);
  client.set_tcp_nodelay(true);
  return client;
}

inline httplib::Response response_of(const httplib::Result& result) {
  if (!result) throw std::runtime_error{"no response: " + httplib::to_string(result.error())};
  return *result;
}

/// A process of the example shop.
class Shop {
 public:
  Shop(std::string store, int pause_ms) : store_(std::move(store)), pause_ms_(pause_ms) { start(); }

  /// Starts it again, after a SIGKILL if it still runs.
  void start() {
    process_.reset();
    process_.emplace(std::vector<std::string>{SHOP_PROGRAM, "--store", store_, "--port",
                                              std::to_string(port_), "--pause", std::to_string(pause_ms_)});
    process_->wait_for_port(port_);
  }

  [[nodiscard]] Process& process() { return *process_; }
  [[nodiscard]] std::uint16_t port() const { return port_; }

  [[nodiscard]] httplib::Response get(const std::string& path, const httplib::Headers& headers = {}) const {
    return response_of(client_of(port_).Get(path, headers));
  }

  [[nodiscard]] int stock() const { return Json::parse(get("/stock").body).at("units"); }

  /// A counter of /metrics.
  [[nodiscard]] int events(const std::string& scope, const std::string& kind) const {
    const std::string metrics = get("/metrics").body;
    const std::string series = fmt::format(R"({{scope="{}",event="{}"}} )", scope, kind);
    const std::size_t at = metrics.find(series);
    return at == std::string::npos ? 0 : std::stoi(metrics.substr(at + series.size()));
  }

 private:
  std::string store_;
  int pause_ms_;
  std::uint16_t port_ = free_port();
  std::optional<Process> process_;
};

}  // namespace idem::test
