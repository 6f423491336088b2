#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>

#include <mysql.h>

#include <idem/stores/mysql/durable_rows.hpp>
#include <idem/stores/mysql/schema.hpp>
#include <idem/stores/mysql/url.hpp>
#include <idem/stores/mysql/wire.hpp>

namespace idem::detail::mysql {

/// What all connections of one store share.
struct Settings {
  Settings(std::string_view text, const SqlOptions& options)
      : url(text), on_connect(options.on_connect), schema(options.table) {}

  Url url;
  std::string on_connect;
  Schema schema;
  std::string call_put = schema.fill("CALL {put}");
  std::string call_finish = schema.fill("CALL {finish}");
  /// As the newest connection found it.
  mutable std::atomic<std::size_t> max_allowed_packet{0};
  mutable DurableRows durable_rows;
  mutable std::atomic<bool> tried_short_routines{false};
};

struct Close {
  void operator()(MYSQL* connection) const noexcept { mysql_close(connection); }
};

using Handle = std::unique_ptr<MYSQL, Close>;

inline const char* file_named(const Url& url, std::string_view parameter) {
  const auto found = url.files.find(parameter);
  return found != url.files.end() ? found->second.c_str() : nullptr;
}

inline void set_tls(MYSQL* connection, const Url& url) {
  const my_bool wanted = url.tls != Tls::disabled ? 1 : 0;
  const my_bool verified = url.tls == Tls::verified ? 1 : 0;
  if (url.tls != Tls::disabled) {
    mysql_ssl_set(connection, file_named(url, "ssl-key"), file_named(url, "ssl-cert"),
                  file_named(url, "ssl-ca"), file_named(url, "ssl-capath"), nullptr);
  }
  mysql_optionsv(connection, MYSQL_OPT_SSL_ENFORCE, &wanted);
  mysql_optionsv(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verified);
}

inline Handle connect(const Url& url, sql::Instant deadline) {
  Handle handle{mysql_init(nullptr)};
  MYSQL* const connection = handle.get();
  if (connection == nullptr) throw std::bad_alloc{};
  const char* const socket = file_named(url, "socket");
  // Left to itself, the driver takes "localhost" for its default socket and ignores the port.
  const unsigned protocol = socket != nullptr ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
  const unsigned off = 0;
  // Without a timeout of its own, the driver would connect without asking TimeLimit.
  const auto left = std::chrono::ceil<std::chrono::seconds>(deadline - sql::steady_now());
  const auto seconds = static_cast<unsigned>(std::max(left, std::chrono::seconds{1}).count());
  mysql_optionsv(connection, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
  mysql_optionsv(connection, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_optionsv(connection, MYSQL_OPT_LOCAL_INFILE, &off);
  mysql_optionsv(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  set_tls(connection, url);
  const TimeLimit limit{connection, deadline};
  if (mysql_real_connect(connection, socket != nullptr ? "localhost" : url.host.c_str(), url.user.c_str(),
                         url.password.c_str(), url.database.c_str(), url.port, socket,
                         CLIENT_MULTI_RESULTS) == nullptr) {
    const bool late = sql::steady_now() >= deadline;
    throw StoreError(fmt::format("idem: MySQL: {}{}", late ? "timed out: " : "", mysql_error(connection)),
                     Applied::no);
  }
  sql::close_on_exec(mysql_get_socket(connection));
  // The driver falls back to plain text when the server offers nothing else.
  if (url.tls >= Tls::required && mysql_get_ssl_cipher(connection) == nullptr) {
    throw StoreError("idem: MySQL: the URL requires TLS, and the server does not offer it", Applied::no);
  }
  return handle;
}

/// The condition on information_schema for a thing that is named as the table, with `suffix`.
inline std::string is_named(std::string_view kind, const sql::TableName& table,
                            std::string_view suffix = {}) {
  return fmt::format("{0}_schema = {1} AND {0}_name = '{2}{3}'", kind,
                     table.schema().empty() ? "DATABASE()" : "'" + table.schema() + "'", table.table(),
                     suffix);
}

inline void create(Wire& wire, const std::string& statement) {
  try {
    wire.run(statement);
  } catch (const ServerError& error) {
    // Another process was quicker.
    if (error.code() != ER_TABLE_EXISTS_ERROR && error.code() != ER_SP_ALREADY_EXISTS) throw;
  }
}

inline bool has_routine(Wire& wire, const Schema& schema, Routine routine) {
  const std::string named = is_named("routine", schema.table(), Schema::suffix(routine));
  return wire.run("SELECT 1 FROM information_schema.routines WHERE " + named).next();
}

/// Creates what is missing. Throws if the table is not this library's.
inline void create_table(Wire& wire, const Schema& schema) {
  const sql::TableName& table = schema.table();
  const std::string describe =
      "SELECT table_comment, engine FROM information_schema.tables WHERE " + is_named("table", table);
  Result found = wire.run(describe);
  if (!found.next()) {
    create(wire, schema.table_ddl());
    found = wire.run(describe).only_row();
  }
  table.check_mark(found.bytes(0));
  if (found.bytes(1) != "InnoDB")
    throw StoreError(fmt::format("idem: MySQL: table {} must use InnoDB", table.full()), Applied::no);
  for (const Routine routine : {Routine::put, Routine::finish}) {
    if (!has_routine(wire, schema, routine)) create(wire, schema.ddl(routine));
  }
}

/// Readies a new connection.
inline void set_up(Wire& wire, const Settings& settings) {
  if (!settings.on_connect.empty()) wire.run(settings.on_connect);
  create_table(wire, settings.schema);
  settings.max_allowed_packet =
      static_cast<std::size_t>(wire.run("SELECT @@max_allowed_packet").only_row().integer(0));
}

/// A deadlock ends the transaction under a handler, which may carry on regardless. After this, what it does
/// next is refused or waits for a commit that never comes.
inline void refuse_stray_writes(Wire& wire) {
  wire.run("SET SESSION TRANSACTION READ ONLY");
  wire.run("SET autocommit = 0, completion_type = NO_CHAIN");
}

}  // namespace idem::detail::mysql
