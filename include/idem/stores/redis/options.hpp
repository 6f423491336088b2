#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <idem/core/time.hpp>

namespace idem {

/// Certificates for `rediss://`, as paths of PEM files.
struct RedisTlsOptions {
  /// The authorities to trust in place of the system's.
  std::string ca_file{};
  /// The client's certificate chain, for a server that asks for one.
  std::string certificate_file{};
  /// The certificate's private key, unless `certificate_file` holds it too.
  std::string key_file{};
  /// The name that every server's certificate must bear, in place of the host that is dialled.
  std::string server_name{};
};

/// The settings of a RedisStore that its URL does not hold.
struct RedisOptions {
  /// Starts every key. Printable ASCII without spaces or braces.
  std::string prefix = "idem:";
  /// The longest that one call takes, with all its reconnections and redirections.
  Duration timeout = std::chrono::seconds{5};
  /// How many replicas must hold a write before it counts. Unset: one if the primary has or recently had any.
  std::optional<unsigned> replica_acks{};
  /// Accepts a server that evicts keys. An evicted record lets its effect repeat.
  bool allow_eviction = false;
  RedisTlsOptions tls{};
  /// The login of the Sentinels. The URL holds that of the primary.
  std::string sentinel_user{};
  std::string sentinel_password{};
};

}  // namespace idem
