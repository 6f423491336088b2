#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>

#include <libpq-fe.h>

#include <idem/stores/postgres/connection.hpp>
#include <idem/stores/sql/table.hpp>

template <>
struct idem::detail::sql::TableDriver<PGconn*> {
  static constexpr char quote = '"';
  /// An update behind a stale snapshot aborts the transaction instead.
  static constexpr std::string_view past_snapshot{};

  static std::string placeholder(std::size_t position) { return fmt::format("${}", position); }
  static bool in_transaction(PGconn* connection) noexcept {
    return postgres::Connection::in_transaction(connection);
  }

  static Answer run(PGconn* connection, const std::string& text, std::span<const SqlValue> values) {
    postgres::Wire wire{connection, in_transaction(connection) ? Owner::application : Owner::store,
                        Instant::max()};
    return answer(wire.run({query(text, values)}));
  }

  static Answer lock(PGconn* connection, const std::string& /*table*/, const std::string& select,
                     const SqlValue& key, const Patience& patience) {
    const std::string text = select + " FOR UPDATE";
    const postgres::Query locking = query(text, {&key, 1});
    postgres::Scope scope{connection, Owner::application, patience.deadline};
    scope.open_with_lock_wait(patience);
    return answer(scope.close_after({locking}));
  }

 private:
  static postgres::Query query(const std::string& text, std::span<const SqlValue> values) {
    postgres::Query query{.text = text.c_str(), .results = postgres::Format::text};
    for (const SqlValue& value : values) {
      auto spelled = value.str();
      if (spelled && value.is_bytes()) spelled = "\\x" + hex(*spelled);
      // libpq would cut it short there.
      if (spelled && spelled->find('\0') != std::string::npos)
        throw InvalidArgument("idem: PostgreSQL text holds no zero byte; use SqlBytes");
      query.parameters.push_back({std::move(spelled)});
    }
    return query;
  }

  static Answer answer(const postgres::Result& result) {
    if (result.rows() == 0) return {result.changed()};
    SqlRow::Cells cells(static_cast<std::size_t>(PQnfields(result.get())));
    for (int column = 0; auto& cell : cells) {
      const bool is_bytea = PQftype(result.get(), column) == static_cast<Oid>(postgres::ElementType::bytea);
      if (!result.is_null(0, column))
        cell =
            is_bytea ? bytes_of(PQgetvalue(result.get(), 0, column)) : std::string{result.bytes(0, column)};
      ++column;
    }
    return {0, std::move(cells)};
  }

  static std::string bytes_of(const char* escaped) {
    std::size_t size = 0;
    const std::unique_ptr<unsigned char, void (*)(void*)> bytes{
        PQunescapeBytea(reinterpret_cast<const unsigned char*>(escaped), &size), PQfreemem};
    if (!bytes) throw std::bad_alloc{};
    return {bytes.get(), bytes.get() + size};
  }
};
