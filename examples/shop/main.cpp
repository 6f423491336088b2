// A small order service. See docs/shop.md.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <idem/stores/mysql.hpp>
#include <idem/stores/postgres.hpp>
#include <idem/stores/redis.hpp>
#include <idem/stores/sqlite.hpp>

#include "routes.hpp"

namespace {

constexpr std::string_view usage = R"(Usage: idem_shop [--store WHERE] [--port N] [--pause MS]
  --store  a SQLite file (shop.db), "memory", or a postgresql://, mysql:// or redis:// URL
  --port   the port on 127.0.0.1 (8080)
  --pause  how long an order or a payment takes, in milliseconds (300)
)";

struct Settings {
  std::string store = "shop.db";
  std::uint16_t port = 8080;
  std::chrono::milliseconds pause{300};
};

std::uint16_t number_in(std::string_view option, std::string_view text) {
  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size())
    throw std::invalid_argument{fmt::format("{} takes a number up to 65535", option)};
  return number;
}

/// None if the arguments call for the usage text.
std::optional<Settings> settings_from(std::span<char*> arguments) {
  Settings settings;
  for (; arguments.size() >= 2; arguments = arguments.subspan(2)) {
    const std::string_view option = arguments[0];
    if (option == "--store") {
      settings.store = arguments[1];
    } else if (option == "--port") {
      settings.port = number_in(option, arguments[1]);
    } else if (option == "--pause") {
      settings.pause = std::chrono::milliseconds{number_in(option, arguments[1])};
    } else {
      break;
    }
  }
  return arguments.empty() ? std::optional{settings} : std::nullopt;
}

void open_shop(httplib::Server& server, const Settings& settings) {
  const auto on = [&](const auto& store) { shop::add_routes(server, store, settings.pause); };
  const std::string& where = settings.store;
  if (where == "memory") return on(idem::AnyStore{std::make_shared<idem::MemoryStore>()});
  if (!where.contains("://")) return on(idem::SqliteStore{where});
  if (where.starts_with("postgres")) return on(idem::PostgresStore{where});
  if (where.starts_with("mysql") || where.starts_with("mariadb")) return on(idem::MysqlStore{where});
  on(idem::AnyStore{idem::RedisStore{where}});
}

void serve(const Settings& settings) {
  httplib::Server server;
  server.set_tcp_nodelay(true).set_payload_max_length(std::size_t{64} << 10);
  // The default, SO_REUSEPORT, would let a second shop take half the requests of the first unnoticed.
  server.set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  open_shop(server, settings);
  if (!server.bind_to_port("127.0.0.1", settings.port))
    throw std::runtime_error{
        fmt::format("cannot listen on port {}; choose another with --port", settings.port)};
  fmt::print(stderr, "The shop is open at http://127.0.0.1:{}/\n", settings.port);
  server.listen_after_bind();
}

}  // namespace

int main(int count, char** arguments) {
  try {
    const auto settings = settings_from({arguments + 1, arguments + count});
    if (!settings) {
      fmt::print(stderr, "{}", usage);
      return 2;
    }
    serve(*settings);
    return 0;
  } catch (const std::exception&) {
    shop::log(std::current_exception());
    return 1;
  }
}
