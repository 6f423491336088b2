#include "servers/redis.hpp"

#include <chrono>
#include <string>

#include <idem/idem.hpp>
#include <idem/stores/redis.hpp>

#include "support/catch.hpp"

namespace redis_page {

using namespace std::chrono_literals;

TEST_CASE("docs/redis.md") {
  const idem::test::TlsRedisServer servers;
  const std::string ca_file = servers.certificate();
  const std::string url = servers.url();

  idem::RedisStore store{url, {.prefix = "shop:", .timeout = 10s, .tls = {.ca_file = ca_file}}};
  idem::RequestIdRegistry payments{store, "payments"};

  CHECK(payments.run({"request"}, [] { return 1; }).status() == idem::Status::executed);
}

}  // namespace redis_page
