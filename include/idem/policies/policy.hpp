#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <idem/protocol/inspect.hpp>
#include <idem/protocol/ledger.hpp>
#include <idem/store/any_store.hpp>

namespace idem {

/// What a policy on S can be built from: an S; or, for AnyStore, anything that converts to one.
template <class Given, class S>
concept StoreFor = (std::same_as<S, AnyStore> && std::convertible_to<Given, AnyStore>) ||
                   (std::same_as<std::remove_cvref_t<Given>, S> && LastingStore<Given> && !JoinedStore<S>);

namespace detail {

/// The S that a policy deduces from its first argument. A non-store gets this far, to hear what it lacks.
template <class Given>
struct StoreBehind {
  static_assert(check_store<Given>());
  using type = Given;
};
template <class S>
struct StoreBehind<std::shared_ptr<S>> {
  static_assert(check_store<S>());
  using type = AnyStore;
};
template <class Given>
using StoreOf = typename StoreBehind<std::remove_cvref_t<Given>>::type;

/// What the five policies share: a ledger, and an operator's view of it. Copies share the ledger.
template <class S>
class Policy {
  static_assert(check_store<S>());

 public:
  /// Moving copies, so a moved-from policy still works.
  Policy(const Policy&) = default;
  Policy& operator=(const Policy&) = default;
  ~Policy() = default;

  /// The name that keeps this policy's records apart from others in the store.
  [[nodiscard]] std::string_view scope() const noexcept { return ledger_->report().scope; }

  /// The key's record, if it has one.
  [[nodiscard]] std::optional<RecordInfo> inspect(const Key& key) const {
    return detail::inspect(*ledger_, key);
  }

  /// This scope's records that pass the filter, sorted by key. It scans the scope until it has `limit`.
  [[nodiscard]] std::vector<RecordInfo> list(const ListFilter& filter = {}) const
    requires ScanStore<S>
  {
    return detail::list(*ledger_, filter);
  }

  /// Drops the key's record whatever its state, so that its operation can run again. False if it had none.
  bool forget(const Key& key) const {
    return detail::forget(*ledger_, key);
  }  // NOLINT(modernize-use-nodiscard)

  /// For idem's own adapters, and for `on`.
  explicit Policy(std::shared_ptr<Ledger> ledger) noexcept : ledger_(std::move(ledger)) {}
  [[nodiscard]] const std::shared_ptr<Ledger>& ledger() const noexcept { return ledger_; }

 protected:
  template <StoreFor<S> Given>
  static std::shared_ptr<Ledger> open(Given&& store, std::string_view kind, std::string_view scope,
                                      Options options) {
    return std::make_shared<Ledger>(std::make_shared<const Settings>(kind, scope, std::move(options)),
                                    AnyStore{std::forward<Given>(store)}.erased());
  }

  /// A ledger with the same settings, in the application's transaction.
  template <JoinedStore J>
  [[nodiscard]] std::shared_ptr<Ledger> joined_ledger(const J& joined) const {
    return std::make_shared<Ledger>(ledger_->shared_settings(), adapt(joined), ledger_->store().grace());
  }

  [[nodiscard]] S& store() const noexcept
    requires TransactionalStore<S>
  {
    return static_cast<StoreAdapter<S>&>(ledger_->store()).store();
  }

 private:
  std::shared_ptr<Ledger> ledger_;
};

}  // namespace detail
}  // namespace idem
