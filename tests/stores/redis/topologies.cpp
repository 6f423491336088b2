// Gives the shared store suite a RedisStore. IDEM_REDIS_TOPOLOGY is single (the default), tls, sentinel or
// cluster.

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "checks.hpp"
#include "support/store_under_test.hpp"

namespace idem::test {
namespace {

RedisStore open_topology(const std::string& topology) {
  if (topology == "single") {
    static const RedisServer server;
    return RedisStore{server.url(), patient};
  }
  if (topology == "tls") {
    static const TlsRedisServer server;
    return RedisStore{server.url(), {.timeout = patience, .tls = {.ca_file = server.certificate()}}};
  }
  if (topology == "sentinel") {
    static const RedisSentinels group;
    return RedisStore{group.url(), patient};
  }
  if (topology == "cluster") {
    static const RedisCluster cluster;
    return RedisStore{cluster.url(), patient};
  }
  throw std::invalid_argument("unknown IDEM_REDIS_TOPOLOGY: " + topology);
}

}  // namespace

AnyStore store_under_test() {
  const char* const topology =
      std::getenv("IDEM_REDIS_TOPOLOGY");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  static const RedisStore store = open_topology(topology != nullptr ? topology : "single");
  return store;
}

}  // namespace idem::test
