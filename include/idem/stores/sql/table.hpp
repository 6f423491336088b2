#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <idem/core/backoff.hpp>
#include <idem/core/update_result.hpp>
#include <idem/stores/sql/patience.hpp>
#include <idem/stores/sql/row.hpp>
#include <idem/stores/sql/schema.hpp>
#include <idem/stores/sql/value.hpp>

namespace idem {
namespace detail::sql {

/// Each backend's header specialises it for its driver's connection.
template <class Native>
struct TableDriver;

}  // namespace detail::sql

/// `sqlite3*`, `PGconn*` or `MYSQL*`, once that store's header is included.
template <class Native>
concept SqlConnection =
    requires(Native connection, const std::string& text, std::span<const SqlValue> values) {
      {
        detail::sql::TableDriver<Native>::run(connection, text, values)
      } -> std::same_as<detail::sql::Answer>;
    };

/// What came of asking for a row's lock.
enum class RowLock { locked, missing, timed_out };

/// The enumerator's name.
constexpr std::string_view to_string(RowLock lock) {
  constexpr std::array names{"locked", "missing", "timed_out"};
  return names.at(static_cast<std::size_t>(lock));
}

/// A function from a row to its changes, or to `std::nullopt` to decline.
template <class F>
concept RowUpdater =
    std::convertible_to<std::invoke_result_t<F&, const SqlRow&>, std::optional<SqlAssignments>>;

/// The optimistic and the pessimistic lock on a table of the application's, on the application's connection.
/// Names are quoted, so they must be spelled as the database keeps them.
class SqlTable {
 public:
  /// `name` may be "schema.table". `key` is a unique column, and `version` an integer one that is never NULL.
  explicit SqlTable(std::string name, std::string key = "id", std::string version = "version")
      : name_(std::move(name)), key_(std::move(key)), version_(std::move(version)) {}

  /// The row's version and `columns`.
  template <SqlConnection C>
  [[nodiscard]] std::optional<SqlRow> read(C connection, const SqlValue& key,
                                           std::vector<std::string> columns = {}) const {
    return select(connection, key, std::move(columns), "");
  }

  /// Makes `changes` and raises the version by one, if the row is still at `version`.
  template <SqlConnection C>
  [[nodiscard]] UpdateResult update_if(C connection, const SqlValue& key, Version version,
                                       const SqlAssignments& changes) const {
    std::string text = fmt::format("UPDATE {} SET ", table<C>());
    std::vector<SqlValue> values;
    const auto equals = [&](std::string_view column, const SqlValue& value) {
      values.push_back(value);
      return fmt::format("{} = {}", quote<C>(column), Driver<C>::placeholder(values.size()));
    };
    for (const auto& [column, value] : changes) {
      if (column == version_) throw InvalidArgument("idem: update_if sets the version column itself");
      text += equals(column, value) + ", ";
    }
    text += fmt::format("{0} = {0} + 1 WHERE {1}", quote<C>(version_), equals(key_, key));
    text += " AND " + equals(version_, detail::sql::to_column(version));
    if (Driver<C>::run(connection, text, values).changed != 0) {
      return UpdateResult{UpdateStatus::applied, Version{version.number() + 1}};
    }
    const auto row = select(connection, key, {}, Driver<C>::past_snapshot);
    return row ? UpdateResult{UpdateStatus::conflict, row->version()} : UpdateResult{UpdateStatus::missing};
  }

  /// Reads `columns` and makes the changes that `next` gives for them, again after each conflict until the
  /// deadline.
  template <SqlConnection C, RowUpdater F>
  [[nodiscard]] UpdateResult update(C connection, const SqlValue& key,
                                    const std::vector<std::string>& columns, F&& next,
                                    Duration deadline = std::chrono::seconds{10}) const {
    const auto give_up = detail::sql::steady_now() + std::min(deadline, detail::sql::longest_wait);
    detail::Backoff pauses{std::chrono::microseconds{100}, std::chrono::milliseconds{50}};
    for (std::string_view clause;; clause = Driver<C>::past_snapshot) {
      const auto row = select(connection, key, columns, clause);
      if (!row) return UpdateResult{UpdateStatus::missing};
      const std::optional<SqlAssignments> changes = std::invoke(next, *row);
      if (!changes) return UpdateResult{UpdateStatus::declined, row->version()};
      const UpdateResult result = update_if(connection, key, row->version(), *changes);
      if (result.status() != UpdateStatus::conflict || detail::sql::steady_now() >= give_up) return result;
      std::this_thread::sleep_for(pauses.next());
    }
  }

  /// Locks the row until the connection's open transaction ends, which stays usable after a timeout.
  template <SqlConnection C>
  [[nodiscard]] RowLock lock(C connection, const SqlValue& key, Duration timeout) const {
    if (!Driver<C>::in_transaction(connection)) {
      throw InvalidArgument("idem: a row lock needs a connection that is in a transaction");
    }
    const std::string query = fmt::format("SELECT 1 FROM {} WHERE {}", table<C>(), is_key<C>());
    const auto patience = detail::sql::Patience::of({.lock_wait = {}}, timeout);
    try {
      return Driver<C>::lock(connection, table<C>(), query, key, patience).first_row ? RowLock::locked
                                                                                     : RowLock::missing;
    } catch (const KeyBusy&) {
      return RowLock::timed_out;
    }
  }

 private:
  template <class C>
  using Driver = detail::sql::TableDriver<C>;

  template <class C>
  static std::string quote(std::string_view name) {
    if (name.empty() || name.find('\0') != std::string_view::npos) {
      throw InvalidArgument("idem: a table's or column's name is not empty and has no zero byte");
    }
    return detail::sql::quote_name(name, Driver<C>::quote);
  }

  template <class C>
  [[nodiscard]] std::string table() const {
    const auto dot = name_.find('.');
    if (dot == std::string::npos) return quote<C>(name_);
    return quote<C>(name_.substr(0, dot)) + '.' + quote<C>(name_.substr(dot + 1));
  }

  template <class C>
  [[nodiscard]] std::string is_key() const {
    return fmt::format("{} = {}", quote<C>(key_), Driver<C>::placeholder(1));
  }

  template <class C>
  std::optional<SqlRow> select(C connection, const SqlValue& key, std::vector<std::string> columns,
                               std::string_view clause) const {
    std::string text = "SELECT ";
    for (const std::string& column : columns) text += quote<C>(column) + ", ";
    text += fmt::format("{} FROM {} WHERE {}{}", quote<C>(version_), table<C>(), is_key<C>(), clause);
    auto cells = Driver<C>::run(connection, text, {&key, 1}).first_row;
    if (!cells) return std::nullopt;
    columns.push_back(version_);
    return SqlRow{std::move(columns), std::move(*cells)};
  }

  std::string name_;
  std::string key_;
  std::string version_;
};

}  // namespace idem

template <>
struct fmt::formatter<idem::RowLock> : idem::detail::ToStringFormatter {};
