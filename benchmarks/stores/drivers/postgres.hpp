#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include <fmt/ranges.h>

#include <idem/stores/postgres.hpp>

#include "../../measure.hpp"
#include "parameters.hpp"
#include "servers/postgres.hpp"

namespace bench {

class Postgres {
 public:
  using Native = PGconn*;
  static constexpr std::string_view key_type = R"(text COLLATE "C")";
  static constexpr std::string_view key_parameter = "?";
  static constexpr std::string_view bytes_type = "bytea";
  static constexpr std::string_view insert_if_absent = "INSERT INTO {} ON CONFLICT DO NOTHING";
  static constexpr std::string_view only_expiring_rows = " WHERE expires_at IS NOT NULL";

  class Statement {
   public:
    Statement(Native connection, std::string_view sql) : connection_(connection) {
      std::string numbered;
      for (int count = 0; const char c : sql)
        numbered += c == '?' ? fmt::format("${}", ++count) : std::string{c};
      checked(PQprepare(connection_, name_.c_str(), numbered.c_str(), 0, nullptr));
    }

    std::size_t execute(Parameters parameters = {}) {
      return std::strtoul(PQcmdTuples(run(parameters).get()), nullptr, 10);
    }

    std::optional<std::string> fetch(Parameters parameters) {
      const Result rows = run(parameters);
      if (PQntuples(rows.get()) == 0) return std::nullopt;
      return std::string(PQgetvalue(rows.get(), 0, 0),
                         static_cast<std::size_t>(PQgetlength(rows.get(), 0, 0)));
    }

    /// Runs this and then `next` in one round trip.
    void execute_with(Parameters parameters, Statement& next, Parameters next_parameters) {
      PQenterPipelineMode(connection_);
      send(parameters);
      next.send(next_parameters);
      PQpipelineSync(connection_);
      for (int i = 0; i < 2; ++i) receive();
      PQclear(PQgetResult(connection_));
      expect(PQexitPipelineMode(connection_) == 1, PQerrorMessage(connection_));
    }

   private:
    using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

    Result checked(PGresult* result) const {
      const ExecStatusType status = PQresultStatus(result);
      expect(status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK, PQerrorMessage(connection_));
      return {result, PQclear};
    }

    Result run(Parameters parameters) {
      send(parameters);
      return receive();
    }

    Result receive() {
      Result result = checked(PQgetResult(connection_));
      expect(PQgetResult(connection_) == nullptr, "one result for a statement");
      return result;
    }

    void send(Parameters parameters) {
      std::array<std::string, most_parameters> numbers;
      std::array<const char*, most_parameters> values{};
      std::array<int, most_parameters> lengths{};
      std::array<int, most_parameters> is_binary{};
      for (std::size_t i = 0; const auto& parameter : parameters) {
        const auto* const bytes = std::get_if<std::string_view>(&parameter);
        const std::string_view value =
            bytes != nullptr ? *bytes : numbers.at(i) = std::to_string(std::get<std::int64_t>(parameter));
        values.at(i) = value.data();
        lengths.at(i) = static_cast<int>(value.size());
        is_binary.at(i++) = bytes != nullptr ? 1 : 0;
      }
      const int sent = PQsendQueryPrepared(connection_, name_.c_str(), static_cast<int>(parameters.size()),
                                           values.data(), lengths.data(), is_binary.data(), 1);
      expect(sent == 1, PQerrorMessage(connection_));
    }

    static inline std::atomic<int> prepared{0};
    Native connection_;
    std::string name_ = fmt::format("bench{}", ++prepared);
  };

  class Pair {
   public:
    Pair(Native connection, std::string_view first, std::string_view second)
        : first_(connection, first), second_(connection, second), first_takes_values_(first.contains('?')) {}

    void execute(Parameters parameters) {
      first_takes_values_ ? first_.execute_with(parameters, second_, {})
                          : first_.execute_with({}, second_, parameters);
    }

   private:
    Statement first_;
    Statement second_;
    bool first_takes_values_;
  };

  static std::size_t insert_all(Native connection, std::string_view table,
                                std::span<const std::string> keys) {
    const std::string sql =
        fmt::format("INSERT INTO {} SELECT unnest('{{{}}}'::text[])", table, fmt::join(keys, ","));
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result{PQexec(connection, sql.c_str()), PQclear};
    return std::strtoul(PQcmdTuples(result.get()), nullptr, 10);
  }

  static std::string_view name() { return "PostgreSQL"; }

  [[nodiscard]] idem::PostgresStore store() const { return idem::PostgresStore{server_.url()}; }
  [[nodiscard]] std::string version() const { return server_.admin("SHOW server_version"); }

  [[nodiscard]] std::shared_ptr<PGconn> connect() const {
    std::shared_ptr<PGconn> connection{PQconnectdb(server_.url().c_str()), PQfinish};
    expect(PQstatus(connection.get()) == CONNECTION_OK, PQerrorMessage(connection.get()));
    return connection;
  }

  [[nodiscard]] const idem::test::PostgresServer& server() const { return server_; }

 private:
  // Without a standby, a table that one transaction empties and fills skips the log; scale.cpp loads that
  // way.
  idem::test::PostgresServer server_{
      {"--shared_buffers=1GB", "--max_wal_size=4GB", "--wal_level=minimal", "--max_wal_senders=0"}};
};

}  // namespace bench
