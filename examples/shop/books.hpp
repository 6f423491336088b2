#pragma once

#include <idem/idem.hpp>

namespace shop {

inline constexpr const char* product = "teapot";
inline constexpr int price_in_cents = 2400;
inline constexpr int most_in_one_order = 9;

/// The shop's data. It is kept as versioned values, so that the same code runs on every store.
template <class Store = idem::AnyStore>
struct Books {
  /// These books inside an open transaction.
  template <idem::JoinedStore Joined>
  [[nodiscard]] Books<Joined> on(const Joined& joined) const {
    return {stock.on(joined), orders.on(joined), charges.on(joined)};
  }

  /// Units, by product.
  idem::VersionedUpdate<int, Store> stock;
  /// Units, by customer and order number.
  idem::VersionedUpdate<int, Store> orders;
  /// Cents, by account and charge id.
  idem::VersionedUpdate<int, Store> charges;
};

}  // namespace shop
