#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "servers/server.hpp"

namespace idem::test {

/// A new MariaDB server with durable commits, or MySQL if IDEM_SERVER_PATH leads to its `mysqld`.
class MysqlServer : public Server {
 public:
  /// `settings` are further arguments, such as "--max-connections=200".
  explicit MysqlServer(const std::vector<std::string>& settings = {}) : Server{SIGKILL} {
    const std::vector<std::string> storage{"--no-defaults", "--datadir=" + (folder() / "data"),
                                           "--tmpdir=" + folder().path().string(),
                                           "--loose-innodb-log-file-size=32M"};
    const auto with_storage = [&](const std::string& program, const std::vector<std::string>& arguments) {
      std::vector<std::string> command{program};
      command.insert(command.end(), storage.begin(), storage.end());
      command.insert(command.end(), arguments.begin(), arguments.end());
      return command;
    };
    run_checked(is_mariadb_ ? with_storage(find_program("mariadb-install-db", "mariadb-server"),
                                           {"--auth-root-authentication-method=normal", "--skip-test-db"})
                            : with_storage(mysqld_, {"--initialize-insecure"}),
                {.user = user});
    std::vector<std::string> command = with_storage(
        mysqld_, {"--bind-address=127.0.0.1", fmt::format("--port={}", port()), "--skip-name-resolve",
                  "--socket=" + socket(), "--pid-file=" + (folder() / "pid"), "--loose-mysqlx=OFF"});
    command.insert(command.end(), settings.begin(), settings.end());
    launch(command, client("SELECT 1"));
    run_checked(client(fmt::format(
        "CREATE DATABASE shop; CREATE USER app IDENTIFIED BY '{}'; GRANT ALL ON shop.* TO app", password)));
  }

  [[nodiscard]] bool is_mariadb() const { return is_mariadb_; }
  [[nodiscard]] std::string socket() const { return folder() / "socket"; }

  [[nodiscard]] std::string url() const { return url(port()); }
  /// For reaching the server through a proxy.
  static std::string url(std::uint16_t via) {
    return fmt::format("mysql://app:{}@127.0.0.1:{}/shop", password, via);
  }

  /// Runs SQL in "shop" as root, and gives the output.
  std::string admin(const std::string& sql) const {
    return run_checked(client("USE shop; " + sql));
  }  // NOLINT(*-nodiscard)

 private:
  [[nodiscard]] std::vector<std::string> client(const std::string& sql) const {
    return {find_program("mysql", "mariadb-client"),
            "--no-defaults",
            "--socket=" + socket(),
            "-uroot",
            "-NBe",
            sql};
  }

  std::string mysqld_ = find_program("mysqld", "mariadb-server");
  bool is_mariadb_ = run_checked({mysqld_, "--version"}).find("MariaDB") != std::string::npos;
};

}  // namespace idem::test
