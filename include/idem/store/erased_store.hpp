#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <idem/store/in_place.hpp>
#include <idem/store/store.hpp>

namespace idem::detail {

/// The store lacks a refinement that nothing can stand in for.
class MissingRefinement : public StoreError {
 public:
  explicit MissingRefinement(const std::string& cause) : StoreError(cause, Applied::no) {}
};

/// Any Store behind one interface, with each refinement that it lacks filled in. The protocol is written
/// against this, so it is compiled once however many backends a program uses.
class ErasedStore {
 public:
  ErasedStore() = default;
  ErasedStore(const ErasedStore&) = delete;
  ErasedStore& operator=(const ErasedStore&) = delete;
  virtual ~ErasedStore() = default;

  virtual std::optional<Entry> get(std::string_view key) = 0;
  virtual PutResult put_if(const Write& write) = 0;
  /// Reports a failure of the whole batch as the error of each write.
  virtual std::vector<BatchResult> put_many(std::span<const Write> writes) = 0;
  virtual void scan(std::string_view prefix, const ScanVisitor& visit) = 0;
  /// False, at once, if the store cannot notify.
  virtual bool wait_for_change(std::string_view key, Version seen, Duration timeout) = 0;
  [[nodiscard]] virtual Duration grace() const = 0;
  [[nodiscard]] virtual bool in_place() const noexcept = 0;
  /// These two do nothing unless `in_place`.
  virtual void look(const SplitKey& key, Exchanger exchanger) = 0;
  virtual Version exchange(const HashedKey& key, Exchanger exchanger, std::string_view tail) = 0;
};

/// Runs a store call, so that a backend's own exception types reach callers as StoreError.
template <std::invocable Call>
auto with_store_errors(const Call& call) {
  try {
    return call();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw StoreError(fmt::format("idem: the store failed: {}", error.what()));
  }
}

/// Keeps a copy of a StoreHandle, and a reference to any other store.
template <Store S>
class StoreAdapter final : public ErasedStore {
 public:
  explicit StoreAdapter(S& store, std::shared_ptr<S> owner = nullptr)
      : store_(store), owner_(std::move(owner)) {}

  S& store() noexcept { return store_; }

  std::optional<Entry> get(std::string_view key) override {
    return with_store_errors([&] { return store_.get(key); });
  }

  PutResult put_if(const Write& write) override {
    return with_store_errors(
        [&] { return store_.put_if(write.key, write.expected, write.value, write.ttl); });
  }

  std::vector<BatchResult> put_many(std::span<const Write> writes) override {
    std::vector<BatchResult> results(writes.size());
    std::size_t done = 0;
    try {
      if constexpr (BatchStore<S>) {
        return with_store_errors([&] { return store_.put_many(writes); });
      } else {
        for (; done < writes.size(); ++done) results[done].result = put_if(writes[done]);
      }
    } catch (const Error& error) {
      // Trying the rest one by one would make the caller sit out a dead store's deadline for each.
      const auto unsent = BatchStore<S> ? std::current_exception()
                                        : std::make_exception_ptr(StoreError(error.what(), Applied::no));
      for (std::size_t i = done; i < results.size(); ++i)
        results[i].error = i == done ? std::current_exception() : unsent;
    }
    return results;
  }

  void scan([[maybe_unused]] std::string_view prefix, [[maybe_unused]] const ScanVisitor& visit) override {
    if constexpr (ScanStore<S>) {
      store_.scan(prefix, visit);
    } else {
      throw MissingRefinement("idem: this store has no scan(prefix, visit), so its records cannot be listed");
    }
  }

  bool wait_for_change([[maybe_unused]] std::string_view key, [[maybe_unused]] Version seen,
                       [[maybe_unused]] Duration timeout) override {
    if constexpr (NotifyingStore<S>) with_store_errors([&] { store_.wait_for_change(key, seen, timeout); });
    return NotifyingStore<S>;
  }

  [[nodiscard]] Duration grace() const override {
    if constexpr (HasGrace<S>) {
      return store_.grace();
    } else {
      return default_grace;
    }
  }

  [[nodiscard]] bool in_place() const noexcept override { return InPlaceStore<S>; }

  IDEM_FLATTEN void look([[maybe_unused]] const SplitKey& key,
                         [[maybe_unused]] Exchanger exchanger) override {
    if constexpr (InPlaceStore<S>) store_.look(key, exchanger);
  }

  IDEM_FLATTEN Version exchange([[maybe_unused]] const HashedKey& key, [[maybe_unused]] Exchanger exchanger,
                                [[maybe_unused]] std::string_view tail) override {
    if constexpr (InPlaceStore<S>) {
      return store_.exchange(key, exchanger, tail);
    } else {
      return absent;
    }
  }

 private:
  std::conditional_t<StoreHandle<S>, S, S&> store_;
  std::shared_ptr<S> owner_;
};

}  // namespace idem::detail
