#pragma once

#include <algorithm>
#include <memory>
#include <typeinfo>
#include <utility>
#include <vector>

#include <boost/asio/any_io_executor.hpp>

#include <idem/core/nonce.hpp>

namespace idem::detail {

/// The caller's executor, marked with the claims whose handlers are running on it. Coroutines share a thread,
/// so only their executor can show that one is nested in another, also across `&&` and `||`.
class HandlerExecutor {
  using Any = boost::asio::any_io_executor;
  using Owners = std::vector<std::weak_ptr<const Nonce>>;

 public:
  /// `caller` with one more mark, which lasts as long as `owner` does.
  static HandlerExecutor within(const Any& caller, const std::shared_ptr<const Nonce>& owner) {
    const HandlerExecutor* const outer = behind(caller);
    Owners owners = outer != nullptr ? *outer->owners_ : Owners{};
    // A handler may spawn its successor for ever, so neither marks nor wrappers may pile up.
    std::erase_if(owners, [](const auto& mark) { return mark.expired(); });
    owners.push_back(owner);
    return {outer != nullptr ? outer->inner_ : caller, std::make_shared<const Owners>(std::move(owners))};
  }

  /// Whether a coroutine on `executor` is part of the handler of the claim that `owner` made.
  static bool encloses(const Any& executor, Nonce owner) {
    const HandlerExecutor* const self = behind(executor);
    return self != nullptr &&
           std::any_of(self->owners_->begin(), self->owners_->end(), [&](const auto& mark) {
             const auto live = mark.lock();
             return live && *live == owner;
           });
  }

  // The rest is what Asio asks of an executor.

  template <class Function>
  void execute(Function&& function) const {
    inner_.execute(std::forward<Function>(function));
  }
  template <class Property>
    requires boost::asio::can_query_v<const Any&, Property>
  [[nodiscard]] decltype(auto) query(const Property& property) const {
    return boost::asio::query(inner_, property);
  }
  template <class Property>
    requires boost::asio::can_require_v<const Any&, Property>
  [[nodiscard]] HandlerExecutor require(const Property& property) const {
    return {boost::asio::require(inner_, property), owners_};
  }
  template <class Property>
    requires boost::asio::can_prefer_v<const Any&, Property>
  [[nodiscard]] HandlerExecutor prefer(const Property& property) const {
    return {boost::asio::prefer(inner_, property), owners_};
  }
  friend bool operator==(const HandlerExecutor& a, const HandlerExecutor& b) noexcept {
    return a.inner_ == b.inner_ && a.owners_ == b.owners_;
  }

 private:
  HandlerExecutor(Any inner, std::shared_ptr<const Owners> owners) noexcept
      : inner_(std::move(inner)), owners_(std::move(owners)) {}

  static const HandlerExecutor* behind(const Any& executor) noexcept {
    return executor.target_type() == typeid(HandlerExecutor) ? executor.target<HandlerExecutor>() : nullptr;
  }

  Any inner_;
  std::shared_ptr<const Owners> owners_;
};

}  // namespace idem::detail
