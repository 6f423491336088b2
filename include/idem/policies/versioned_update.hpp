#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <idem/core/codec.hpp>
#include <idem/core/update_result.hpp>
#include <idem/policies/policy.hpp>
#include <idem/protocol/edit.hpp>

namespace idem {

/// Names the type of a VersionedUpdate's values: `idem::of<int>`.
template <Codable T>
inline constexpr std::type_identity<T> of{};

/// Settings of a VersionedUpdate; see Options.
struct UpdateOptions {
  Duration retention = forever;
  /// How long `update` goes on retrying after conflicts.
  Duration deadline = std::chrono::seconds{10};
  /// A larger value is refused.
  std::size_t max_value_bytes = default_max_result_bytes;
  EventHook on_event{};
  Scheduler* scheduler = nullptr;
};

/// A value, and the version to quote when changing it.
template <Codable T>
struct Versioned {
  T value;
  Version version;
};

/// A function from the current value to the next, or to `std::nullopt` to decline.
template <class F, class T>
concept Updater = std::invocable<F&, T> && std::convertible_to<std::invoke_result_t<F&, T>, std::optional<T>>;

/// Values under an optimistic lock: a write applies only to the version that its writer saw.
template <Codable T, class S = AnyStore>
class VersionedUpdate : public detail::Policy<S> {
  using Base = detail::Policy<S>;

 public:
  template <StoreFor<S> Given>
  VersionedUpdate(Given&& store, std::string_view scope, std::type_identity<T> /*type*/ = {},
                  const UpdateOptions& options = {})
      : Base(Base::open(std::forward<Given>(store), detail::kind::versioned, scope,
                        {.retention = options.retention,
                         .max_result_bytes = options.max_value_bytes,
                         .on_event = options.on_event,
                         .scheduler = options.scheduler})),
        deadline_(options.deadline) {
    detail::require_not_negative("deadline", deadline_);
  }

  /// The same where T is already named, as in a class member.
  template <StoreFor<S> Given, std::same_as<UpdateOptions> O>
  VersionedUpdate(Given&& store, std::string_view scope, const O& options)
      : VersionedUpdate(std::forward<Given>(store), scope, of<T>, options) {}

  /// These values inside a transaction that the application has open: `on(store.join(handle))`.
  template <JoinedStore J>
  [[nodiscard]] VersionedUpdate<T, J> on(const J& joined) const {
    return VersionedUpdate<T, J>{this->joined_ledger(joined), deadline_};
  }

  [[nodiscard]] std::optional<Versioned<T>> read(const Key& key) const {
    std::optional<Entry> entry;
    return read(settings().locate(key), entry);
  }

  /// Stores a first value. A key that has one is a conflict.
  UpdateResult create(const Key& key, const T& value) const {  // NOLINT(modernize-use-nodiscard)
    return change(key, &value, Lookup::guess_absent, [](const detail::Seen& seen) {
      return exists(seen) ? UpdateStatus::conflict : UpdateStatus::applied;
    });
  }

  /// Stores `value` if the key is still at `version`. This is the idempotent form: a repeat is a conflict.
  [[nodiscard]] UpdateResult update_if(const Key& key, Version version, const T& value) const {
    return change(key, &value, Lookup::read,
                  [&](const detail::Seen& seen) { return status_at(seen, version); });
  }

  /// Stores `next(current)`, calling it again after each conflict until the deadline. No update is lost,
  /// but each call applies anew. If it throws OutcomeUnknown, `next` has not been called a second time.
  template <Updater<T> F>
  [[nodiscard]] UpdateResult update(const Key& key, F&& next) const {
    using namespace std::chrono_literals;
    const detail::Ledger& ledger = *this->ledger();
    const detail::StoredKey stored{settings(), key};
    const Duration give_up = detail::plus(ledger.now(), deadline_);
    for (detail::Backoff backoff{100us, 50ms};;) {
      std::optional<Entry> entry;
      std::optional<Versioned<T>> current = read(stored.split(settings()), entry);
      if (!current) return UpdateResult{UpdateStatus::missing};
      const std::optional<T> value = std::invoke(next, std::move(current->value));
      if (!value) return UpdateResult{UpdateStatus::declined, current->version};
      const UpdateResult result = write(stored, &*value, std::move(entry), [&](const detail::Seen& now) {
        return status_at(now, current->version);
      });
      if (result.status() != UpdateStatus::conflict) return result;
      const Duration time = ledger.now();
      if (time >= give_up) return result;
      ledger.sleep_for(std::min(backoff.next(), give_up - time));
    }
  }

  /// Removes the value. Its versions are never given out again.
  UpdateResult erase(const Key& key) const {  // NOLINT(modernize-use-nodiscard)
    return change(key, nullptr, Lookup::read,
                  [](const detail::Seen& seen) { return status_at(seen, seen.version); });
  }

  /// Removes the value if it is still at `version`.
  [[nodiscard]] UpdateResult erase_if(const Key& key, Version version) const {
    return change(key, nullptr, Lookup::read,
                  [&](const detail::Seen& seen) { return status_at(seen, version); });
  }

 private:
  template <Codable, class>
  friend class VersionedUpdate;

  enum class Lookup { guess_absent, read };

  VersionedUpdate(std::shared_ptr<detail::Ledger> joined, Duration deadline)
      : Base(std::move(joined)), deadline_(deadline) {}

  [[nodiscard]] const detail::Settings& settings() const noexcept { return this->ledger()->settings(); }

  static bool exists(const detail::Seen& seen) noexcept {
    return seen.record.state != detail::State::tombstone;
  }
  static UpdateStatus status_at(const detail::Seen& seen, Version version) noexcept {
    if (!exists(seen)) return UpdateStatus::missing;
    return seen.version == version ? UpdateStatus::applied : UpdateStatus::conflict;
  }

  /// Leaves in `entry` what a `write` may start from.
  std::optional<Versioned<T>> read(const detail::SplitKey& key, std::optional<Entry>& entry) const {
    Version version;
    detail::RecordBuffer bytes;
    entry = this->ledger()->read(key, [&](const detail::Seen& seen) {
      version = exists(seen) ? seen.version : absent;
      bytes.append(seen.record.result);
    });
    if (version == absent) return std::nullopt;
    return Versioned<T>{this->ledger()->reporting(key, [&] { return detail::decode_value<T>(bytes.view()); }),
                        version};
  }

  template <std::invocable<const detail::Seen&> Check>
  UpdateResult change(const Key& key, const T* value, Lookup lookup, const Check& check) const {
    const detail::StoredKey stored{settings(), key};
    return write(stored, value, lookup == Lookup::read ? this->ledger()->first_look(stored) : std::nullopt,
                 check);
  }

  /// Stores `value`, or erases if it is null, provided that `check` says `applied` of what the key holds.
  template <std::invocable<const detail::Seen&> Check>
  UpdateResult write(const detail::StoredKey& stored, const T* value, std::optional<Entry> entry,
                     const Check& check) const {
    std::optional<std::remove_cvref_t<decltype(Codec<T>::encode(*value))>> bytes;
    const std::string_view encoded =
        value != nullptr ? bytes.emplace(Codec<T>::encode(*value)) : std::string_view{};
    detail::require_at_most("the value", encoded.size(), settings().max_result_bytes);
    UpdateResult refusal{UpdateStatus::missing};
    const auto written =
        detail::edit(*this->ledger(), stored, std::move(entry), [&](const detail::Seen& seen) {
          refusal = UpdateResult{check(seen), exists(seen) ? seen.version : absent};
          if (!refusal) return detail::no_change();
          if (value == nullptr) return detail::tombstone();
          return detail::Replacement{{.state = detail::State::done, .result = encoded}, settings().retention};
        });
    this->ledger()->report()(written ? Status::executed : Status::rejected, stored);
    return written ? UpdateResult{UpdateStatus::applied, value != nullptr ? *written : absent} : refusal;
  }

  Duration deadline_;
};

template <class Given, Codable T>
VersionedUpdate(Given&&, std::string_view, std::type_identity<T>, const UpdateOptions& = {})
    -> VersionedUpdate<T, detail::StoreOf<Given>>;

}  // namespace idem
