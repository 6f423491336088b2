#pragma once

#include <fstream>
#include <string>

#include <fmt/format.h>

#include "servers/postgres.hpp"

namespace idem::test {

/// PgBouncer in transaction mode, which moves a client from one server connection to the next.
class PgBouncer : public Server {
 public:
  explicit PgBouncer(const PostgresServer& postgres) : Server{SIGKILL} {
    const std::string users = folder() / "users";
    const std::string settings = folder() / "pgbouncer.ini";
    std::ofstream{users} << fmt::format("\"app\" \"{}\"\n", password);
    std::ofstream{settings} << fmt::format(R"([databases]
shop = host=127.0.0.1 port={}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {}
pool_mode = transaction
server_round_robin = 1
default_pool_size = 40
max_client_conn = 400
server_login_retry = 1
)",
                                           postgres.port(), port(), users);
    launch({find_program("pgbouncer", "pgbouncer"), settings},
           {find_program("psql", "postgresql"), "-Xc", "SELECT 1", url()});
  }

  [[nodiscard]] std::string url() const { return PostgresServer::url(port()); }
};

}  // namespace idem::test
