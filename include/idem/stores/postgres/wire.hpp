#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <libpq-fe.h>

#include <idem/stores/sql/errors.hpp>
#include <idem/stores/sql/patience.hpp>
#include <idem/stores/sql/socket.hpp>

namespace idem::detail::postgres {

inline SocketHandle socket_of(const PGconn* connection) noexcept {
  return static_cast<SocketHandle>(PQsocket(connection));
}

/// The value of a `$n`. The server infers its type.
struct Parameter {
  static Parameter text(std::string text) { return {std::move(text), std::nullopt}; }
  static Parameter number(std::int64_t number) { return text(std::to_string(number)); }
  /// In the type's binary form, which for text and bytea is the bytes themselves. They are not copied.
  static Parameter binary(std::string_view bytes) { return {std::nullopt, bytes.empty() ? "" : bytes}; }

  // With neither, it is NULL.
  std::optional<std::string> as_text{};
  std::optional<std::string_view> as_binary{};
};

enum class Format { text, binary };

/// One statement of a round trip.
struct Query {
  const char* text;
  std::vector<Parameter> parameters{};
  Format results = Format::binary;
};

/// What a statement gave.
class Result {
 public:
  explicit Result(PGresult* result = nullptr) noexcept : result_(result) {}

  explicit operator bool() const noexcept { return result_ != nullptr; }
  [[nodiscard]] PGresult* get() const noexcept { return result_.get(); }
  [[nodiscard]] int rows() const noexcept { return PQntuples(get()); }
  [[nodiscard]] std::size_t changed() const noexcept {
    return parse_number<std::size_t>(PQcmdTuples(get())).value_or(0);
  }
  [[nodiscard]] bool is_null(int row, int column) const noexcept {
    return PQgetisnull(get(), row, column) != 0;
  }
  [[nodiscard]] std::string_view bytes(int row, int column) const noexcept {
    if (is_null(row, column)) return {};
    return {PQgetvalue(get(), row, column), static_cast<std::size_t>(PQgetlength(get(), row, column))};
  }
  /// Of a bigint, or of a smaller integer or boolean that is not negative.
  [[nodiscard]] std::int64_t integer(int row, int column) const noexcept {
    std::uint64_t number = 0;
    for (const char byte : bytes(row, column)) number = number << 8 | static_cast<unsigned char>(byte);
    return static_cast<std::int64_t>(number);
  }

 private:
  struct Clear {
    void operator()(PGresult* result) const noexcept { PQclear(result); }
  };

  std::unique_ptr<PGresult, Clear> result_;
};

inline std::string_view field(const PGresult* result, char name) noexcept {
  return text_of(PQresultErrorField(result, name));
}

/// A refusal that has no class of its own.
class ServerError : public StoreError {
 public:
  ServerError(const std::string& cause, std::string_view sqlstate)
      : StoreError(cause, Applied::no), sqlstate_(sqlstate) {}

  [[nodiscard]] const std::string& sqlstate() const noexcept { return sqlstate_; }

 private:
  std::string sqlstate_;
};

/// A deadlock or a serialization failure.
inline bool asks_for_retry(std::string_view sqlstate) noexcept {
  return sqlstate == "40001" || sqlstate == "40P01";
}

/// Round trips with a deadline, which libpq's blocking calls lack. Between them the connection is in its
/// usual mode, for a handler or the application to use.
class Wire {
 public:
  Wire(PGconn* connection, sql::Owner owner, sql::Instant deadline) noexcept
      : connection_(connection), owner_(owner), deadline_(deadline) {}

  void limit(sql::Instant deadline) noexcept { deadline_ = deadline; }
  /// False after anything that a new connection might cure.
  [[nodiscard]] bool sound() const noexcept { return sound_ && PQstatus(connection_) == CONNECTION_OK; }
  [[nodiscard]] bool has_prepared() const noexcept { return !prepared_.empty(); }
  [[nodiscard]] bool reply_pending() const noexcept {
    return PQpipelineStatus(connection_) != PQ_PIPELINE_OFF;
  }
  [[nodiscard]] bool has_open_transaction() const noexcept {
    const PGTransactionStatusType status = PQtransactionStatus(connection_);
    return !reply_pending() && (status == PQTRANS_INTRANS || status == PQTRANS_INERROR);
  }

  /// Runs `queries` up to the first that fails, and outside a transaction as one. Gives the first result
  /// that has columns, or else the last.
  Result run(const std::vector<Query>& queries) {
    send(queries);
    return receive();
  }

  void send(const std::vector<Query>& queries) {
    was_nonblocking_ = PQisnonblocking(connection_);
    if (PQenterPipelineMode(connection_) == 0 || PQsetnonblocking(connection_, 1) != 0) lose();
    for (const Query& query : queries) {
      if (enqueue(query) == 0) lose();
    }
    flush();
  }

  /// From now on, a Query with the same text runs without being parsed again. The texts must last.
  void prepare(std::span<const char* const> texts) {
    if (PQenterPipelineMode(connection_) == 0) lose();
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (PQsendPrepare(connection_, name_of(i).c_str(), texts[i], 0, nullptr) == 0) lose();
    }
    flush();
    receive();
    prepared_.assign(texts.begin(), texts.end());
  }

  Result receive() {
    Result kept;
    Result failure;
    for (Result next = await(); PQresultStatus(next.get()) != PGRES_PIPELINE_SYNC; next = await()) {
      if (!next || failure) continue;
      if (PQresultStatus(next.get()) == PGRES_FATAL_ERROR) {
        if (ends_session(next.get())) lose(PQresultErrorMessage(next.get()));
        failure = std::move(next);
      } else if (PQnfields(kept.get()) == 0) {
        kept = std::move(next);
      }
    }
    PQexitPipelineMode(connection_);
    PQsetnonblocking(connection_, was_nonblocking_);
    if (failure) refuse(failure.get());
    return kept;
  }

 private:
  static std::string name_of(std::size_t prepared) { return "idem_" + std::to_string(prepared); }

  int enqueue(const Query& query) {
    auto& [values, lengths, formats] = arguments_;
    values.clear(), lengths.clear(), formats.clear();
    for (const auto& [text, binary] : query.parameters) {
      values.push_back(binary ? binary->data() : text ? text->c_str() : nullptr);
      lengths.push_back(binary ? static_cast<int>(binary->size()) : 0);
      formats.push_back(binary ? 1 : 0);
    }
    const auto count = static_cast<int>(values.size());
    const auto results = static_cast<int>(query.results);
    const auto is_it = [&](const char* text) {
      return text == query.text || std::strcmp(text, query.text) == 0;
    };
    if (const auto found = std::ranges::find_if(prepared_, is_it); found != prepared_.end()) {
      return PQsendQueryPrepared(connection_,
                                 name_of(static_cast<std::size_t>(found - prepared_.begin())).c_str(), count,
                                 values.data(), lengths.data(), formats.data(), results);
    }
    return PQsendQueryParams(connection_, query.text, count, nullptr, values.data(), lengths.data(),
                             formats.data(), results);
  }

  void flush() {
    if (PQpipelineSync(connection_) == 0) lose();
    for (int unsent = 0; (unsent = PQflush(connection_)) != 0; wait(POLLIN | POLLOUT)) {
      if (unsent < 0) lose();
    }
  }

  /// Null between one statement's results and the next's.
  Result await() {
    while (PQisBusy(connection_) != 0) wait(POLLIN);
    Result next{PQgetResult(connection_)};
    if (!next && PQstatus(connection_) != CONNECTION_OK) lose();
    return next;
  }

  void wait(short events) {
    if (!wait_for_socket(socket_of(connection_), events, deadline_)) {
      lose("timed out waiting for the server");
    }
    if (PQconsumeInput(connection_) == 0) lose();
  }

  /// Only a plain ERROR from the server itself is sure to have rolled back. Class 08 is also PgBouncer's.
  static bool ends_session(const PGresult* failure) noexcept {
    return field(failure, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR" ||
           field(failure, PG_DIAG_SQLSTATE).starts_with("08");
  }

  [[noreturn]] void refuse(const PGresult* failure) {
    const std::string_view state = field(failure, PG_DIAG_SQLSTATE);
    // The details are left out because they can quote a row.
    const std::string cause =
        fmt::format("idem: PostgreSQL: {} ({})", field(failure, PG_DIAG_MESSAGE_PRIMARY), state);
    if (state == "55P03") sql::throw_key_busy();
    if (asks_for_retry(state)) throw TransactionAborted(cause);
    sound_ = state.starts_with("23");
    if (state == "53100") throw StoreFull(cause);
    throw ServerError(cause, state);
  }

  [[noreturn]] void lose(const char* why = nullptr) {
    const std::string cause =
        fmt::format("idem: PostgreSQL: {}", trimmed(why != nullptr ? why : PQerrorMessage(connection_)));
    sound_ = false;
    sql::hang_up(socket_of(connection_));
    if (owner_ == sql::Owner::store) throw sql::ConnectionLost(cause);
    // Once libpq has read the end, PQstatus tells the application to reconnect.
    PQconsumeInput(connection_);
    PQsetnonblocking(connection_, was_nonblocking_);
    throw TransactionAborted(cause);
  }

  PGconn* connection_;
  sql::Owner owner_;
  sql::Instant deadline_;
  std::vector<const char*> prepared_;
  /// A query's parameters as libpq takes them. Kept for their memory.
  struct {
    std::vector<const char*> values;
    std::vector<int> lengths;
    std::vector<int> formats;
  } arguments_;
  int was_nonblocking_ = 0;
  bool sound_ = true;
};

}  // namespace idem::detail::postgres
