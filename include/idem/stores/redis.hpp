#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/store/store.hpp>
#include <idem/stores/redis/client.hpp>
#include <idem/stores/redis/dispatch.hpp>
#include <idem/stores/redis/options.hpp>
#include <idem/stores/redis/scan.hpp>

namespace idem {

/// Keeps records in Redis or Valkey: one server, a primary found through Sentinel, or a cluster.
///
/// Copies share their connections. Calls from many threads travel together on one connection for each
/// primary, which is opened on first use.
class RedisStore final {
 public:
  static constexpr bool is_handle = true;

  /// The URL is one of these, with `rediss` in place of `redis` for TLS:
  ///
  ///     redis://[user:password@]host[:port][/database]          a server, or any node of a cluster
  ///     redis://[user:password@]host[:port],host[:port]...      several nodes of a cluster
  ///     redis+sentinel://[user:password@]host[:port],.../service[/database]
  ///     unix://[user:password@]/path[?db=database]
  explicit RedisStore(std::string_view url, RedisOptions options = {})
      : client_(std::make_shared<redis::detail::Client>(redis::detail::parse_url(url), std::move(options))) {}

  /// Uses a connection that the application already has, to a primary outside any cluster. One thread at a
  /// time calls `exchange`.
  explicit RedisStore(RedisExchange exchange, RedisOptions options = {})
      : client_(std::make_shared<redis::detail::Client>(std::move(exchange), std::move(options))) {}

  /// Moving copies, so that no handle is ever empty.
  RedisStore(const RedisStore&) = default;
  RedisStore& operator=(const RedisStore&) = default;
  ~RedisStore() = default;

  [[nodiscard]] std::optional<Entry> get(std::string_view key) const {
    return run_one(redis::detail::read_of(prefix(), key)).current;
  }

  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    return run_one(operation_for({key, expected, value, ttl}));
  }

  /// The timeout applies to each slice of a large batch, and the first slice that runs out of it ends the
  /// batch.
  [[nodiscard]] std::vector<BatchResult> put_many(std::span<const Write> writes) const {
    std::vector<Operation> operations;
    operations.reserve(writes.size());
    for (const Write& write : writes) operations.push_back(operation_for(write));
    run_many(operations);
    std::vector<BatchResult> results;
    results.reserve(operations.size());
    for (Operation& operation : operations) {
      results.push_back(operation.failure ? BatchResult{{}, operation.failure->exception()}
                                          : BatchResult{std::move(operation.result), nullptr});
    }
    return results;
  }

  /// Throws StoreError if a failover or a slot migration may have hidden entries from it.
  void scan(std::string_view key_prefix, const ScanVisitor& visit) const {
    redis::detail::KeyScan keys{client_->router(), client_->options().timeout,
                                prefix() + std::string{key_prefix}};
    while (const auto page = keys.next_page()) {
      std::vector<Operation> reads;
      for (const std::string& key : *page) reads.push_back({key});
      run_many(reads);
      for (const Operation& read : reads) {
        if (read.failure) std::rethrow_exception(read.failure->exception());
        const std::optional<Entry>& entry = read.result.current;
        if (entry && !visit(std::string_view{read.key}.substr(prefix().size()), *entry)) return;
      }
    }
  }

 private:
  using Operation = redis::detail::Operation;
  using Deadline = redis::detail::Deadline;
  using Failure = redis::detail::Failure;

  /// Redis drops the connection on a longer argument, and with it the other callers' replies.
  static constexpr std::size_t max_value_bytes = (std::size_t{512} << 20) - redis::detail::header_bytes;
  static constexpr std::size_t slice_operations = 1024;
  static constexpr std::size_t slice_bytes = std::size_t{8} << 20;

  [[nodiscard]] const std::string& prefix() const noexcept { return client_->options().prefix; }

  [[nodiscard]] Operation operation_for(const Write& write) const {
    if (write.value.size() > max_value_bytes)
      throw StoreError("idem: Redis holds at most 512 MiB under a key", Applied::no);
    return redis::detail::write_of(prefix(), write);
  }

  [[nodiscard]] PutResult run_one(Operation operation) const {
    Operation* const only = &operation;
    redis::detail::dispatch(client_->router(), {&only, 1}, Deadline{client_->options().timeout});
    if (operation.failure) std::rethrow_exception(operation.failure->exception());
    return std::move(operation.result);
  }

  void run_many(std::vector<Operation>& operations) const {
    std::vector<Operation*> all;
    all.reserve(operations.size());
    for (Operation& operation : operations) all.push_back(&operation);
    for (redis::detail::Operations rest = all; !rest.empty();) {
      const auto slice = redis::detail::take_some(rest, slice_operations, slice_bytes);
      const Deadline deadline{client_->options().timeout};
      redis::detail::dispatch(client_->router(), slice, deadline);
      const auto stalled = std::find_if(slice.begin(), slice.end(), [](const Operation* operation) {
        return operation->worth_retrying() ||
               (operation->failure && operation->failure->kind == Failure::Kind::unknown);
      });
      if (stalled != slice.end()) return fail_all(rest, {Failure::Kind::passing, (*stalled)->failure->cause});
    }
  }

  std::shared_ptr<redis::detail::Client> client_;
};

static_assert(BatchStore<RedisStore> && ScanStore<RedisStore> && StoreHandle<RedisStore>);

}  // namespace idem
