#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "servers/server.hpp"

namespace idem::test {

/// A new PostgreSQL cluster with durable commits.
class PostgresServer : public Server {
 public:
  /// `settings` are further arguments, such as "--max_connections=200".
  explicit PostgresServer(const std::vector<std::string>& settings = {}) : Server{SIGQUIT} {
    const std::string data = folder() / "data";
    run_checked({program("initdb"), "--no-sync", "--locale=C", "--encoding=UTF8", "--username=admin",
                 "--auth-local=trust", "--auth-host=scram-sha-256", data},
                {.user = user});
    std::vector<std::string> command{program("postgres"),   "-D", data,        "-k",
                                     folder().path(),       "-h", "127.0.0.1", "-p",
                                     std::to_string(port())};
    command.insert(command.end(), settings.begin(), settings.end());
    launch(command, psql("postgres", "SELECT 1"));
    run_checked(psql("postgres", fmt::format("CREATE USER app PASSWORD '{}'", password)));
    run_checked(psql("postgres", "CREATE DATABASE shop OWNER app"));
  }

  [[nodiscard]] std::string url() const { return url(port()); }
  /// For reaching the server through a proxy.
  static std::string url(std::uint16_t via) {
    return fmt::format("postgresql://app:{}@127.0.0.1:{}/shop", password, via);
  }

  /// Runs SQL in "shop" as the superuser, and gives the output.
  std::string admin(const std::string& sql) const {
    return run_checked(psql("shop", sql));
  }  // NOLINT(*-nodiscard)

 private:
  /// From the server's own folder, since Debian's programs on the PATH are slow wrappers.
  static std::string program(const std::string& name) {
    return std::filesystem::canonical(find_program("postgres", "postgresql")).replace_filename(name);
  }

  [[nodiscard]] std::vector<std::string> psql(const std::string& database, const std::string& sql) const {
    return {program("psql"), "-XAtq", "-h", folder().path(), "-p", std::to_string(port()), "-U",
            "admin",         "-c",    sql,  database};
  }
};

}  // namespace idem::test
