#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <fmt/ranges.h>

#include <idem/stores/mysql.hpp>

#include "../../measure.hpp"
#include "parameters.hpp"
#include "servers/mysql.hpp"

namespace bench {

class Mysql {
 public:
  using Native = MYSQL*;
  static constexpr std::string_view key_type = "VARBINARY(255)";
  static constexpr std::string_view key_parameter = "?";
  static constexpr std::string_view bytes_type = "BLOB";
  static constexpr std::string_view insert_if_absent = "INSERT IGNORE INTO {}";
  /// It has no partial indexes.
  static constexpr std::string_view only_expiring_rows{};

  class Statement {
   public:
    Statement(Native connection, std::string_view sql)
        : connection_(connection), is_begin_(sql == "BEGIN"), handle_(mysql_stmt_init(connection)) {
      // MySQL cannot prepare that one.
      if (!is_begin_) check(mysql_stmt_prepare(handle_.get(), sql.data(), sql.size()));
    }

    std::size_t execute(Parameters parameters = {}) {
      if (is_begin_) return run(connection_, "BEGIN");
      std::array<MYSQL_BIND, most_parameters> binds{};
      for (std::size_t i = 0; const auto& parameter : parameters) {
        MYSQL_BIND& bind = binds.at(i++);
        if (const auto* const bytes = std::get_if<std::string_view>(&parameter)) {
          bind.buffer_type = MYSQL_TYPE_BLOB;
          bind.buffer = const_cast<char*>(bytes->data());
          bind.buffer_length = bytes->size();
        } else {
          bind.buffer_type = MYSQL_TYPE_LONGLONG;
          bind.buffer = const_cast<std::int64_t*>(&std::get<std::int64_t>(parameter));
        }
      }
      check(mysql_stmt_bind_param(handle_.get(), binds.data()));
      check(mysql_stmt_execute(handle_.get()));
      return mysql_stmt_affected_rows(handle_.get());
    }

    std::optional<std::string> fetch(Parameters parameters) {
      execute(parameters);
      std::array<char, 256> value{};
      unsigned long length = 0;
      MYSQL_BIND bind{};
      bind.buffer_type = MYSQL_TYPE_BLOB;
      bind.buffer = value.data();
      bind.buffer_length = value.size();
      bind.length = &length;
      check(mysql_stmt_bind_result(handle_.get(), &bind));
      check(mysql_stmt_store_result(handle_.get()));
      if (mysql_stmt_num_rows(handle_.get()) == 0) return std::nullopt;
      check(mysql_stmt_fetch(handle_.get()));
      return std::string(value.data(), length);
    }

   private:
    struct Close {
      void operator()(MYSQL_STMT* statement) const { mysql_stmt_close(statement); }
    };

    void check(int code) const { expect(code == 0, mysql_stmt_error(handle_.get())); }

    Native connection_;
    bool is_begin_;
    std::unique_ptr<MYSQL_STMT, Close> handle_;
  };

  /// Two statements as MariaDB's block or else as a routine.
  class Pair : public Statement {
   public:
    Pair(Native connection, std::string_view first, std::string_view second)
        : Statement(connection, mariadb_connection(connection) != 0
                                    ? fmt::format("BEGIN NOT ATOMIC {}; {}; END", first, second)
                                    : call_of(connection, fmt::format("BEGIN {}; {}; END", first, second))) {}

   private:
    static std::string call_of(Native connection, std::string body) {
      std::vector<std::string> parameters;
      for (std::size_t at = 0; (at = body.find('?')) != std::string::npos;) {
        body.replace(at, 1, fmt::format("p{}", parameters.size()));
        parameters.push_back(fmt::format("p{} VARBINARY(255)", parameters.size()));
      }
      const std::string name = fmt::format("pair{}", std::hash<std::string>{}(body));
      run(connection,
          fmt::format("CREATE PROCEDURE IF NOT EXISTS {}({}) {}", name, fmt::join(parameters, ", "), body));
      return fmt::format("CALL {}({})", name, fmt::join(std::string(parameters.size(), '?'), ", "));
    }
  };

  static std::size_t insert_all(Native connection, std::string_view table,
                                std::span<const std::string> keys) {
    return run(connection,
               fmt::format("INSERT IGNORE INTO {} (id) VALUES ('{}')", table, fmt::join(keys, "'), ('")));
  }

  [[nodiscard]] std::string_view name() const { return server_.is_mariadb() ? "MariaDB" : "MySQL"; }

  /// Without TLS, like `connect`.
  [[nodiscard]] idem::MysqlStore store() const {
    return idem::MysqlStore{server_.url() + "?ssl-mode=DISABLED"};
  }
  [[nodiscard]] std::string version() const { return server_.admin("SELECT version()"); }

  [[nodiscard]] std::shared_ptr<MYSQL> connect() const {
    std::shared_ptr<MYSQL> connection{mysql_init(nullptr), mysql_close};
    const bool connected =
        mysql_real_connect(connection.get(), "127.0.0.1", "app", idem::test::Server::password, "shop",
                           server_.port(), nullptr, 0) != nullptr;
    expect(connected, mysql_error(connection.get()));
    return connection;
  }

  [[nodiscard]] const idem::test::MysqlServer& server() const { return server_; }

 private:
  static std::size_t run(Native connection, std::string_view sql) {
    expect(mysql_real_query(connection, sql.data(), sql.size()) == 0, mysql_error(connection));
    return mysql_affected_rows(connection);
  }

  // The sort buffer serves only the load in scale.cpp.
  idem::test::MysqlServer server_{{"--innodb-buffer-pool-size=1G", "--innodb-sort-buffer-size=64M",
                                   "--loose-innodb-log-file-size=1G", "--loose-innodb-redo-log-capacity=1G"}};
};

}  // namespace bench
