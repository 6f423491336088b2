#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/policies/guarded_calls.hpp>
#include <idem/protocol/insert.hpp>

namespace idem {

/// Settings of a DedupKey; see Options.
struct DedupOptions {
  Duration retention = forever;
  Duration lease = default_lease;
  Duration wait{};
  OnDoubt on_doubt = OnDoubt::refuse;
  OnException on_exception = OnException::failed;
  EventHook on_event{};
  Scheduler* scheduler = nullptr;
};

/// A set of unique keys, and a dedup table: `run` marks a key processing, then done or failed.
/// It keeps no results, so its handlers return nothing.
template <class S = AnyStore>
class DedupKey : public detail::GuardedCalls<S, detail::Returning::nothing> {
  using Base = detail::GuardedCalls<S, detail::Returning::nothing>;

 public:
  using Base::Base;

  template <StoreFor<S> Given>
  DedupKey(Given&& store, std::string_view scope, const DedupOptions& options = {})
      : DedupKey(std::forward<Given>(store), scope, detail::claim_options(options)) {}
  template <StoreFor<S> Given, std::same_as<Options> O>
  DedupKey(Given&& store, std::string_view scope, O options)
      : Base(Base::open(std::forward<Given>(store), detail::kind::dedup, scope, std::move(options))) {}

  /// The same records and options, with the type of the store erased.
  template <class Other>
    requires std::same_as<S, AnyStore> && (!JoinedStore<Other>)
  DedupKey(const DedupKey<Other>& other) : Base(other.ledger()) {}  // NOLINT(google-explicit-constructor)

  /// This table inside a transaction that the application has open: `on(store.join(handle))`.
  template <JoinedStore J>
  [[nodiscard]] DedupKey<J> on(const J& joined) const {
    return DedupKey<J>{this->joined_ledger(joined)};
  }

  /// Marks the key done. True for the first caller only. Throws KeyBusy if an open transaction holds the key.
  [[nodiscard]] bool insert(const Key& key) const { return detail::insert(*this->ledger(), key); }

  /// `insert` for each key, in few round trips. Throws PartialInsert if the store fails part way.
  [[nodiscard]] std::vector<bool> insert_many(std::span<const Key> keys) const {
    return detail::unknown_if_out_of_memory([&] { return detail::insert_many(*this->ledger(), keys); });
  }
  [[nodiscard]] std::vector<bool> insert_many(std::initializer_list<Key> keys) const {
    return insert_many(std::span{keys.begin(), keys.size()});
  }

  /// Whether `insert` would have said false. For display: to decide, call `insert` or `run`.
  [[nodiscard]] bool contains(const Key& key) const {
    bool taken = false;
    this->ledger()->read(this->ledger()->settings().locate(key),
                         [&](const detail::Seen& seen) { taken = detail::is_taken(seen); });
    return taken;
  }

  /// Frees a key that is done. False if it was not taken. Throws KeyBusy if it is processing or in doubt.
  bool erase(const Key& key) const {  // NOLINT(modernize-use-nodiscard)
    const auto erased = [](const detail::Seen& seen) {
      if (seen.record.state == detail::State::pending || seen.in_doubt()) {
        throw KeyBusy("idem: the key is processing or in doubt; only `resolve` or `forget` can free it");
      }
      return detail::is_taken(seen) ? detail::tombstone() : detail::no_change();
    };
    return detail::edit(*this->ledger(), detail::StoredKey{this->ledger()->settings(), key}, erased)
        .has_value();
  }
};

template <class Given>
DedupKey(Given&&, std::string_view, const DedupOptions& = {}) -> DedupKey<detail::StoreOf<Given>>;
template <class Given, std::same_as<Options> O>
DedupKey(Given&&, std::string_view, O) -> DedupKey<detail::StoreOf<Given>>;

}  // namespace idem
