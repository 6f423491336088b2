#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/policies/guarded_calls.hpp>
#include <idem/protocol/batch.hpp>

namespace idem {

/// Runs an operation once per request id, and replays its result to duplicates.
/// `run`, `transact`, `begin` and `resolve` are in guarded_calls.hpp; `inspect`, `list` and `forget` in
/// policy.hpp.
template <class S = AnyStore>
class RequestIdRegistry : public detail::GuardedCalls<S, detail::Returning::anything> {
  using Base = detail::GuardedCalls<S, detail::Returning::anything>;

 public:
  using Base::Base;

  template <StoreFor<S> Given>
  RequestIdRegistry(Given&& store, std::string_view scope, Options options = {})
      : Base(Base::open(std::forward<Given>(store), detail::kind::request, scope, std::move(options))) {}

  /// The same records and options, with the type of the store erased.
  template <class Other>
    requires std::same_as<S, AnyStore> && (!JoinedStore<Other>)
  RequestIdRegistry(const RequestIdRegistry<Other>& other)
      : Base(other.ledger()) {}  // NOLINT(google-explicit-constructor)

  /// This registry inside a transaction that the application has open: `on(store.join(handle))`.
  template <JoinedStore J>
  [[nodiscard]] RequestIdRegistry<J> on(const J& joined) const {
    return RequestIdRegistry<J>{this->joined_ledger(joined)};
  }

  /// `begin` for each request, in few round trips and without waiting. A crash leaves every open claim in
  /// doubt.
  template <Result T = void>
    requires(!JoinedStore<S>)
  [[nodiscard]] std::vector<BegunInBatch<T>> begin_many(std::span<const Request> requests) const {
    return detail::begin_many<T>(this->ledger(), requests);
  }

  /// `complete` for each claim, in few round trips.
  template <Result T>
    requires(!JoinedStore<S>)
  [[nodiscard]] std::vector<Outcome<T>> complete_many(std::vector<Completion<T>> completions) const {
    return detail::complete_many(*this->ledger(), completions);
  }
};

template <class Given>
RequestIdRegistry(Given&&, std::string_view, Options = {}) -> RequestIdRegistry<detail::StoreOf<Given>>;

}  // namespace idem
