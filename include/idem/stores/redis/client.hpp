#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <idem/core/per_process.hpp>
#include <idem/stores/redis/borrowed.hpp>
#include <idem/stores/redis/router.hpp>
#include <idem/stores/redis/sentinel.hpp>
#include <idem/stores/redis/url.hpp>

namespace idem::redis::detail {

/// What the copies of one RedisStore share: its options, and a router for the current process.
class Client {
 public:
  Client(Url url, RedisOptions options) : options_(checked(std::move(options))) {
    const RedisTlsOptions& tls = options_.tls;
    if (!url.tls && !(tls.ca_file + tls.certificate_file + tls.key_file + tls.server_name).empty()) {
      throw InvalidArgument("idem: RedisOptions::tls is set, but the URL does not start with rediss");
    }
    // Through Sentinel there is one node, wherever its primary is.
    seeds_ = url.service.empty() ? url.endpoints : std::vector{url.endpoints.front()};
    make_dialler_ = [this, url = std::move(url)] { return dialler_for(url); };
    (void)router();  // loads the certificates, so that a bad one is refused now
  }

  Client(RedisExchange exchange, RedisOptions options)
      : options_(checked(std::move(options))), seeds_{Endpoint{"the application's connection"}} {
    if (!exchange) throw InvalidArgument("idem: RedisStore needs a function that exchanges commands");
    make_dialler_ = [exchange = std::move(exchange)]() -> Dialler {
      return [borrowed = std::make_shared<Borrowed>(exchange)](const Endpoint& /*any*/) -> Dial {
        return [borrowed](Deadline /*none*/) { return std::make_unique<BorrowedLink>(borrowed); };
      };
    };
  }

  [[nodiscard]] const RedisOptions& options() const noexcept { return options_; }
  [[nodiscard]] Router& router() { return connections_.get(*this).router; }

 private:
  struct Connections {
    explicit Connections(const Client& client)
        : router(client.seeds_, client.make_dialler_(), client.options_) {}

    Router router;
  };

  static RedisOptions checked(RedisOptions options) {
    const auto unfit = [](char letter) {
      return letter <= ' ' || letter > '~' || letter == '{' || letter == '}';
    };
    if (options.prefix.size() > 256 || std::any_of(options.prefix.begin(), options.prefix.end(), unfit)) {
      throw InvalidArgument(
          "idem: RedisOptions::prefix is at most 256 printable ASCII characters, without spaces or braces");
    }
    // A write that is still on its way after the grace period would break the promises.
    if (options.timeout < std::chrono::milliseconds{10} || options.timeout > std::chrono::minutes{1}) {
      throw InvalidArgument("idem: RedisOptions::timeout is from 10 milliseconds to 1 minute");
    }
    return options;
  }

  [[nodiscard]] Dialler dialler_for(const Url& url) const {
    Security security;
    if (url.tls) security = {make_tls_context(options_.tls), options_.tls.server_name};
    if (!url.service.empty()) {
      const Login sentinel_login{options_.sentinel_user, options_.sentinel_password};
      return [dial = SentinelDial{url.endpoints, url.service, security, sentinel_login, url.login}](
                 const Endpoint& /*any*/) -> Dial { return dial; };
    }
    return [security, login = url.login](const Endpoint& endpoint) -> Dial {
      return [=](Deadline deadline) {
        return std::make_unique<Connection>(endpoint, security, login, deadline);
      };
    };
  }

  RedisOptions options_;
  std::vector<Endpoint> seeds_;
  std::function<Dialler()> make_dialler_;
  idem::detail::PerProcess<Connections> connections_;
};

}  // namespace idem::redis::detail
