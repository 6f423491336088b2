#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/core/backoff.hpp>
#include <idem/protocol/background_scheduler.hpp>
#include <idem/protocol/courier.hpp>
#include <idem/protocol/decide.hpp>
#include <idem/protocol/settings.hpp>
#include <idem/store/erased_store.hpp>

namespace idem::detail {

/// A stored key, in one piece or in two.
template <class K>
concept StoredForm = std::convertible_to<K, std::string_view> || std::same_as<K, SplitKey>;

/// One policy's records in one store. It turns records into writes, and entries into records.
class Ledger {
 public:
  Ledger(std::shared_ptr<const Settings> settings, const std::shared_ptr<ErasedStore>& store)
      : Ledger(std::move(settings), store, store->grace()) {}
  Ledger(std::shared_ptr<const Settings> settings, std::shared_ptr<ErasedStore> store, Duration grace)
      : settings_(std::move(settings)),
        store_(std::move(store)),
        // Twice, because a write's last copy may leave a whole grace period after its first one landed.
        shortest_ttl_(plus(grace, grace)),
        in_place_(store_->in_place()),
        channel_(std::make_shared<Channel>(*store_, settings_->report)) {}

  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() {
    Scheduler* const scheduler =
        settings_->scheduler != nullptr ? settings_->scheduler : BackgroundScheduler::existing();
    if (scheduler != nullptr && leased_.load(std::memory_order_relaxed)) scheduler->retire(*channel_);
  }

  [[nodiscard]] const Settings& settings() const noexcept { return *settings_; }
  [[nodiscard]] const std::shared_ptr<const Settings>& shared_settings() const noexcept { return settings_; }
  [[nodiscard]] const Reporter& report() const noexcept { return settings_->report; }
  [[nodiscard]] ErasedStore& store() const noexcept { return *store_; }

  /// The caller's monotonic clock. It times renewals and waits, and never decides what has expired.
  [[nodiscard]] Duration now() const noexcept { return now_by(settings_->scheduler); }
  void sleep_for(Duration span) const { sleep_by(settings_->scheduler, span); }
  /// May start the background thread, so call it before making a claim.
  [[nodiscard]] Scheduler& scheduler() {
    if (!leased_.load(std::memory_order_relaxed)) leased_.store(true, std::memory_order_relaxed);
    return settings_->scheduler != nullptr ? *settings_->scheduler : BackgroundScheduler::instance();
  }
  [[nodiscard]] const std::shared_ptr<Channel>& channel() const noexcept { return channel_; }

  /// Waits up to `timeout` for the key to move on from `seen`; a store that cannot notify is polled.
  IDEM_APART void await_change(std::string_view key, Version seen, Duration timeout, Backoff& polling) const {
    if (settings_->scheduler == nullptr && store_->wait_for_change(key, seen, timeout)) return;
    sleep_for(std::min(polling.next(), timeout));
  }

  /// Runs a step that uses the store or reads a record, and reports its failure.
  template <StoredForm K, std::invocable Step>
  auto reporting(const K& key, const Step& step) const {
    try {
      return step();
    } catch (const KeyBusy&) {
      throw;
    } catch (const Error& error) {
      report()(EventKind::store_error, key, error.what());
      throw;
    }
  }

  [[nodiscard]] IDEM_APART std::optional<Entry> get(std::string_view key) const {
    return reporting(key, [&] { return store_->get(key); });
  }
  /// What a change starts from. A store that is `in_place` needs no read, as it shows the entry to each
  /// change.
  [[nodiscard]] std::optional<Entry> first_look(std::string_view key) const {
    return in_place_ ? std::nullopt : get(key);
  }
  [[nodiscard]] IDEM_APART Seen see(std::string_view key, const std::optional<Entry>& entry) const {
    return reporting(key, [&] { return detail::see(entry); });
  }

  /// Encodes `record` into `bytes`, to count for `lifetime`.
  IDEM_INLINE Proposal propose(const StoredKey& key, Version expected, Record& record, Duration lifetime,
                               RecordBuffer& bytes) const {
    // An entry that vanished early would let a delayed write find the key absent, and make a ghost of itself.
    const Duration ttl = std::max(lifetime, shortest_ttl_);
    record.lifetime = lifetime < ttl ? lifetime : Duration::zero();
    encode_body(record, bytes);
    if (!in_place_) seal(bytes);
    return {{key, expected, bytes.view(), ttl > longest_span ? forever : ttl},
            record.owner,
            record.replaced,
            key.hashed().hash};
  }

  /// The record in a proposal's bytes, unsealed.
  [[nodiscard]] std::string_view body_in(std::string_view proposed) const noexcept {
    return {proposed.data(), proposed.size() - (in_place_ ? 0 : seal_bytes)};
  }

  [[nodiscard]] bool in_place() const noexcept { return in_place_; }

  /// For a store that is `in_place`: under one lock, shows `step` what the key holds, and makes the write
  /// that it fills in if it returns true. `step` must run none of the user's code. Gives the new version, or
  /// `absent`.
  template <std::predicate<const Seen&, Write&> Step>
  Version exchange(const StoredKey& key, const Step& step) const {
    Write write;
    const auto exchanger = [&](const EntryView* entry) {
      return with_seen(entry, [&](const Seen& seen) { return step(seen, write); }) ? &write : nullptr;
    };
    return reporting(key, [&] { return store_->exchange(key.hashed(), Exchanger{exchanger}, {}); });
  }

  /// For a store that is `in_place`: shows `step` what the key holds. `step` must run none of the user's
  /// code.
  template <std::invocable<const Seen&> Step>
  void look(const SplitKey& key, const Step& step) const {
    const auto exchanger = [step](const EntryView* entry) -> const Write* {
      with_seen(entry, [step](const Seen& seen) { return step(seen), false; });
      return nullptr;
    };
    reporting(key, [&] { store_->look(key, Exchanger{exchanger}); });
  }

  /// `look`, on any store. Gives the entry, for an `edit` to start from; a store that is `in_place` needs
  /// none.
  template <std::invocable<const Seen&> Step>
  IDEM_FLATTEN std::optional<Entry> read(const SplitKey& key, const Step& step) const {
    if (in_place_) return look(key, step), std::nullopt;
    const std::string stored = key.joined();
    std::optional<Entry> entry = get(stored);
    step(see(stored, entry));
    return entry;
  }

  /// For a store that is `in_place`: true if `write` applied, with `tail` behind its value. It says nothing
  /// else, so it is only a first try.
  bool try_in_place(const StoredKey& key, const Write& write, std::string_view tail) const noexcept {
    const Conditional exchanger{write};
    try {
      return store_->exchange(key.hashed(), Exchanger{exchanger}, tail) != absent;
    } catch (const std::exception&) {
      return false;
    }
  }

  /// Makes a write, and finds out what became of it.
  IDEM_APART Landing write(const Proposal& proposal, OnRefusal on_refusal = OnRefusal::give_up) const {
    return in_place_ ? write_in_place(proposal) : courier().write(proposal, on_refusal);
  }

  /// `write` for each of some proposals to distinct keys, in few round trips.
  std::vector<Landing> write_many(std::span<const Proposal> proposals,
                                  OnRefusal on_refusal = OnRefusal::give_up) const {
    if (!in_place_) return courier().write_many(proposals, on_refusal);
    std::vector<Landing> landings;
    landings.reserve(proposals.size());
    for (const Proposal& proposal : proposals) landings.push_back(write_in_place(proposal));
    return landings;
  }

 private:
  /// No reply can be lost here, so a failure is a refusal.
  Landing write_in_place(const Proposal& proposal) const {
    const Write& write = proposal.write;
    Landing landing{Fate::conflict};
    const Conditional exchanger{write, &landing.current};
    try {
      landing.version = store_->exchange({write.key, proposal.hash}, Exchanger{exchanger}, {});
      if (landing.version != absent) landing.fate = Fate::applied;
    } catch (const std::exception& error) {
      report()(EventKind::store_error, write.key, error.what());
      landing.fate = Fate::refused;
      landing.error = std::current_exception();
    }
    return landing;
  }

  [[nodiscard]] Courier courier() const noexcept { return {*settings_, *store_, shortest_ttl_}; }

  std::shared_ptr<const Settings> settings_;
  std::shared_ptr<ErasedStore> store_;
  Duration shortest_ttl_;
  bool in_place_;
  std::shared_ptr<Channel> channel_;
  std::atomic<bool> leased_{false};
};

/// A Ledger. A function that takes one this way is a template, so only programs that call it pay to compile
/// it.
template <class L>
concept LazyLedger = std::same_as<L, Ledger>;

/// Counts the conflicts of one call. Each means that a rival got through, so only a broken store makes many.
class Rounds {
 public:
  void next() {
    if (++count_ > 10'000) [[unlikely]]
      throw StoreError("idem: the store answers every write with a conflict", Applied::no);
  }

 private:
  int count_ = 0;
};

}  // namespace idem::detail
