#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/core/error.hpp>
#include <idem/core/time.hpp>
#include <idem/core/version.hpp>

namespace idem {

/// The longest key that a store is given. Keys are printable ASCII without spaces or braces.
inline constexpr std::size_t max_store_key_bytes = 2650;

/// How long a request may be delayed, or the clock set back, for a store without a `grace()` of its own.
inline constexpr Duration default_grace = std::chrono::minutes{5};

/// What a store holds under a key.
struct Entry {
  std::string value;
  Version version;
  /// Time since the write, by the store's clock.
  Duration age{};
};

/// The answer to a conditional write.
struct PutResult {
  /// The write applied and got this version.
  static PutResult applied(Version version) noexcept { return {version, std::nullopt}; }
  /// The write did not apply, because the key holds `current`, or nothing.
  static PutResult conflict(std::optional<Entry> current) noexcept { return {absent, std::move(current)}; }

  explicit operator bool() const noexcept { return version != absent; }

  Version version;
  std::optional<Entry> current;
};

/// `get(key)` gives the key's entry, unless it has none or it has expired.
template <class S>
concept HasGet = requires(S& store, std::string_view key) {
  { store.get(key) } -> std::same_as<std::optional<Entry>>;
};

/// `put_if(key, expected, value, ttl)` writes, in one atomic step, if the key's version is `expected`
/// (`absent` matches a missing or expired entry). `ttl` is `forever` or at most a hundred years, and is
/// positive unless the store's grace is zero. On failure it throws StoreError; it never resends a write
/// that may have applied.
template <class S>
concept HasPutIf = requires(S& store, std::string_view bytes, Version expected, Duration ttl) {
  { store.put_if(bytes, expected, bytes, ttl) } -> std::same_as<PutResult>;
};

/// All that a backend must offer. Both calls may come from many threads at once.
template <class S>
concept Store = HasGet<S> && HasPutIf<S>;

/// The arguments of one `put_if`.
struct Write {
  std::string_view key;
  Version expected;
  std::string_view value;
  Duration ttl{};
};

/// The answer to one write of a batch: its result, or the StoreError that it met.
struct BatchResult {
  PutResult result;
  std::exception_ptr error;
};

/// `put_many(writes)` makes independent conditional writes to distinct keys in few round trips, and answers
/// in the same order. If it throws, the error stands for every write.
template <class S>
concept BatchStore = Store<S> && requires(S& store, std::span<const Write> writes) {
  { store.put_many(writes) } -> std::same_as<std::vector<BatchResult>>;
};

/// Receives one entry of a scan; returns false to end the scan.
using ScanVisitor = std::function<bool(std::string_view key, const Entry& entry)>;

/// `scan(prefix, visit)` shows, at least once and in any order, each entry whose key starts with `prefix`
/// and that lives throughout the scan. The visitor may call the store.
template <class S>
concept ScanStore = Store<S> && requires(S& store, std::string_view prefix, const ScanVisitor& visit) {
  store.scan(prefix, visit);
};

/// `wait_for_change(key, seen, timeout)` returns once the key's version is not `seen`, or earlier.
template <class S>
concept NotifyingStore =
    Store<S> && requires(S& store, std::string_view key, Version seen, Duration timeout) {
      store.wait_for_change(key, seen, timeout);
    };

/// `grace()` replaces `default_grace`.
template <class S>
concept HasGrace = requires(const S& store) {
  { store.grace() } -> std::convertible_to<Duration>;
};

/// `static constexpr bool is_handle = true` says that copies share one set of records. Policies and claims
/// then keep a copy, and may outlive the original. Any other store must outlive them.
template <class S>
concept StoreHandle = Store<S> && S::is_handle;

/// Stops the build with a sentence that names what `S` lacks.
template <class S>
consteval bool check_store() {
  static_assert(HasGet<S>, "an idem Store needs: std::optional<idem::Entry> get(std::string_view key)");
  static_assert(HasPutIf<S>,
                "an idem Store needs: idem::PutResult put_if(std::string_view key, idem::Version expected, "
                "std::string_view value, idem::Duration ttl)");
  return true;
}

namespace detail {

/// True on a thread that is renewing leases. A store whose connections can all be taken by running
/// handlers keeps one aside for such a thread.
inline thread_local bool renewing_leases = false;

}  // namespace detail
}  // namespace idem
