#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/store/store.hpp>
#include <idem/stores/sql/batch.hpp>
#include <idem/stores/sql/calls.hpp>
#include <idem/stores/sql/transaction.hpp>

namespace idem::detail::sql {

/// The calls of every SQL store, joined or not. Copies share the connections.
template <Source S>
class BasicStore {
 public:
  static constexpr bool is_handle = true;
  static constexpr bool is_joined = S::is_joined;

  explicit BasicStore(std::shared_ptr<S> source) noexcept : source_(std::move(source)) {}

  /// Moving copies, so that no handle is ever empty.
  BasicStore(const BasicStore&) = default;
  BasicStore& operator=(const BasicStore&) = default;
  ~BasicStore() = default;

  [[nodiscard]] std::optional<Entry> get(std::string_view key) const { return read(*source_, key); }

  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    return put(*source_, {key, expected, value, ttl}, patience());
  }

  [[nodiscard]] std::vector<BatchResult> put_many(std::span<const Write> writes) const {
    return Batch{*source_, writes}.run();
  }

  void scan(std::string_view prefix, const ScanVisitor& visit) const {
    Database::check_key(prefix);
    const std::string end = std::string{prefix} + '\x7f';
    for (std::string first{prefix};;) {
      // The connection is back in the pool before the visitor can ask for one.
      auto [rows, now] = source_->reader(patience())->page(first, end);
      for (Row& row : rows) {
        const auto entry = row.value.empty() ? get(row.key) : row.take_entry(now);
        if (entry && !visit(row.key, *entry)) return;
      }
      if (rows.size() < page_rows) return;
      first = rows.back().key + ' ';
    }
  }

  [[nodiscard]] Transaction<S> transaction(Duration wait) const { return {source_, wait}; }

  /// This store inside the transaction that the application has open on `connection`, for a policy's `on`.
  /// Throws InvalidArgument if there is none. Only one thread at a time may use the result.
  [[nodiscard]] auto join(typename S::Connection::Native connection) const
    requires(!is_joined)
  {
    return BasicStore<JoinedSource<S>>{std::make_shared<JoinedSource<S>>(source_, connection)};
  }

 private:
  [[nodiscard]] Patience patience() const noexcept { return Patience::of(source_->database().options()); }

  std::shared_ptr<S> source_;
};

}  // namespace idem::detail::sql
