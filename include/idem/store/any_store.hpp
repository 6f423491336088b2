#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include <idem/store/erased_store.hpp>
#include <idem/store/store.hpp>
#include <idem/store/transaction.hpp>

namespace idem {

/// A store passed in a way that cannot dangle at once: by name, or as a temporary StoreHandle.
template <class Given>
concept LastingStore =
    Store<std::remove_cvref_t<Given>> &&
    (StoreHandle<std::remove_cvref_t<Given>> ||
     (std::is_lvalue_reference_v<Given> && !std::is_const_v<std::remove_reference_t<Given>>));

namespace detail {

template <LastingStore Given>
std::shared_ptr<ErasedStore> adapt(Given&& store) {
  using S = std::remove_cvref_t<Given>;
  std::conditional_t<StoreHandle<S>, S, S&> kept = store;
  return std::make_shared<StoreAdapter<S>>(kept);
}

}  // namespace detail

/// Any store behind one type, for class members and for choosing a backend at run time. Policies use every
/// refinement of the store behind it but transactions; `scan` throws if that has none.
class AnyStore final {
 public:
  static constexpr bool is_handle = true;

  /// Shares a StoreHandle. Any other store must outlive this and everything built on it.
  template <class Given>
    requires(!std::same_as<std::remove_cvref_t<Given>, AnyStore>) && LastingStore<Given> &&
            (!JoinedStore<std::remove_cvref_t<Given>>)
  AnyStore(Given&& store)
      : store_(detail::adapt(std::forward<Given>(store))) {}  // NOLINT(*-explicit-constructor)

  /// Shares the ownership of a store.
  template <Store S>
    requires(!JoinedStore<S>)
  AnyStore(const std::shared_ptr<S>& store) {  // NOLINT(*-explicit-constructor)
    if (!store) throw InvalidArgument("idem: the store is a null pointer");
    store_ = std::make_shared<detail::StoreAdapter<S>>(*store, store);
  }

  /// Moving copies, so a moved-from store still works.
  AnyStore(const AnyStore&) = default;
  AnyStore& operator=(const AnyStore&) = default;
  ~AnyStore() = default;

  [[nodiscard]] std::optional<Entry> get(std::string_view key) const { return store_->get(key); }
  [[nodiscard]] PutResult put_if(std::string_view key, Version expected, std::string_view value,
                                 Duration ttl) const {
    return store_->put_if({key, expected, value, ttl});
  }
  [[nodiscard]] std::vector<BatchResult> put_many(std::span<const Write> writes) const {
    return store_->put_many(writes);
  }
  void scan(std::string_view prefix, const ScanVisitor& visit) const { store_->scan(prefix, visit); }
  [[nodiscard]] Duration grace() const { return store_->grace(); }

  /// What policies talk to, so that they pay for one indirection and not two.
  [[nodiscard]] const std::shared_ptr<detail::ErasedStore>& erased() const noexcept { return store_; }

 private:
  std::shared_ptr<detail::ErasedStore> store_;
};

}  // namespace idem
