#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <idem/core/backoff.hpp>
#include <idem/protocol/background_scheduler.hpp>
#include <idem/protocol/decide.hpp>
#include <idem/protocol/settings.hpp>
#include <idem/store/erased_store.hpp>

namespace idem::detail {

/// What to do when a write surely did not apply because the store failed. `try_again` also outwaits
/// another transaction's lock, for up to one lease.
enum class OnRefusal { give_up, try_again };

/// One policy's records in one store. It turns records into writes, and lost replies into answers.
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
  [[nodiscard]] Duration now() const noexcept {
    return settings_->scheduler != nullptr ? settings_->scheduler->now() : monotonic_now();
  }
  void sleep_for(Duration span) const {
    if (settings_->scheduler != nullptr) return settings_->scheduler->sleep_for(span);
    std::this_thread::sleep_for(span);
  }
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
  template <std::invocable Step>
  auto reporting(std::string_view key, const Step& step) const {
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
  [[nodiscard]] Seen see(std::string_view key, const std::optional<Entry>& entry) const {
    return reporting(key, [&] { return detail::see(entry); });
  }

  /// Encodes `record` into `bytes`, to count for `lifetime`.
  IDEM_INLINE Proposal propose(std::string_view key, Version expected, Record& record, Duration lifetime,
                               RecordBuffer& bytes) const {
    // An entry that vanished early would let a delayed write find the key absent, and make a ghost of itself.
    const Duration ttl = std::max(lifetime, shortest_ttl_);
    record.lifetime = lifetime < ttl ? lifetime : Duration::zero();
    encode_body(record, bytes);
    if (!in_place_) seal(bytes);
    return {{key, expected, bytes.view(), ttl > longest_span ? forever : ttl}, record.owner, record.replaced};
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
      return (entry != nullptr ? step(Seen{*entry}, write) : step(Seen{}, write)) ? &write : nullptr;
    };
    return reporting(key, [&] { return store_->exchange(key.hashed(), Exchanger{exchanger}); });
  }

  /// For a store that is `in_place`: true if `write` applied. It says nothing else, so it is only a first
  /// try.
  bool try_in_place(const StoredKey& key, const Write& write) const noexcept {
    const auto exchanger = [&](const EntryView* entry) {
      return entry != nullptr && entry->version == write.expected ? &write : nullptr;
    };
    try {
      return store_->exchange(key.hashed(), Exchanger{exchanger}) != absent;
    } catch (const std::exception&) {
      return false;
    }
  }

  /// Sends a write, and resends the same bytes until the store's answer tells what became of it.
  IDEM_APART Landing write(const Proposal& proposal, OnRefusal on_refusal = OnRefusal::give_up) const {
    if (in_place_) return write_in_place(proposal.write);
    const Duration start = now();
    std::exception_ptr error;
    try {
      return judge(proposal, store_->put_if(proposal.write), false);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    return resend(proposal, std::move(error), start, on_refusal);
  }

  /// `write` for each of some proposals to distinct keys, in few round trips.
  std::vector<Landing> write_many(std::span<const Proposal> proposals,
                                  OnRefusal on_refusal = OnRefusal::give_up) const {
    std::vector<Landing> landings(proposals.size());
    if (in_place_) {
      for (std::size_t i = 0; i < proposals.size(); ++i) landings[i] = write_in_place(proposals[i].write);
      return landings;
    }
    std::vector<Sending> open;
    open.reserve(proposals.size());
    for (std::size_t i = 0; i < proposals.size(); ++i) open.push_back({&proposals[i], &landings[i]});
    if (!open.empty()) settle(std::move(open), 0, now(), on_refusal);
    return landings;
  }

 private:
  struct Sending {
    const Proposal* proposal;
    Landing* landing;
    /// Some copy may have applied.
    bool unanswered = false;
    /// The last copy met another transaction's lock, which is worth waiting out.
    bool locked_out = false;
  };

  static constexpr int most_sends = 4;
  /// A store that fails slowly is down, and a caller should not sit out its deadline four times.
  static constexpr Duration patience = std::chrono::milliseconds{250};

  /// No reply can be lost here, so a failure is a refusal.
  Landing write_in_place(const Write& write) const {
    Landing landing{Fate::conflict};
    const auto exchanger = [&](const EntryView* entry) -> const Write* {
      if ((entry != nullptr ? entry->version : absent) == write.expected) return &write;
      if (entry != nullptr) landing.current = entry->copy();
      return nullptr;
    };
    try {
      landing.version = store_->exchange({write.key}, Exchanger{exchanger});
      if (landing.version != absent) landing.fate = Fate::applied;
    } catch (const std::exception& error) {
      report()(EventKind::store_error, write.key, error.what());
      landing.fate = Fate::refused;
      landing.error = std::current_exception();
    }
    return landing;
  }

  Landing resend(const Proposal& proposal, std::exception_ptr error, Duration start,
                 OnRefusal on_refusal) const {
    Landing landing;
    Sending sending{&proposal, &landing};
    if (note_failure(sending, std::move(error), on_refusal)) settle({sending}, 1, start, on_refusal);
    return landing;
  }

  void settle(std::vector<Sending> open, int sends, Duration start, OnRefusal on_refusal) const {
    Backoff backoff{std::chrono::milliseconds{10}, patience};
    const Duration give_up = plus(start, settings_->lease);
    for (; !open.empty(); ++sends) {
      const bool locked_out = std::ranges::any_of(open, &Sending::locked_out);
      if (locked_out ? now() >= give_up : sends >= most_sends) return;
      if (locked_out || sends > 1) sleep_for(backoff.next());
      if (locked_out) {
        // The store is healthy, so the count of failures starts over, and so does the time if no copy is out.
        const bool unanswered = std::ranges::any_of(open, &Sending::unanswered);
        sends = unanswered ? 1 : 0;
        if (!unanswered) start = now();
      }
      // Past the grace period, the mark of an earlier copy may be gone, and a second copy could apply too.
      if (sends > 0 && now() - start > (sends > 1 ? patience : std::max(shortest_ttl_ / 2, patience))) return;
      std::vector<Write> writes;
      writes.reserve(open.size());
      for (const Sending& sending : open) writes.push_back(sending.proposal->write);
      std::vector<BatchResult> answers = store_->put_many(writes);
      std::size_t kept = 0;
      for (std::size_t i = 0; i < open.size(); ++i) {
        if (note_answer(open[i], answers[i], on_refusal)) open[kept++] = open[i];
      }
      open.resize(kept);
    }
  }

  /// A conflict keeps out a delayed write that expects no entry only if that entry outlasts the delay.
  [[nodiscard]] bool may_yet_apply(const Write& write, const Landing& landing) const noexcept {
    return landing.fate == Fate::conflict && write.expected == absent && write.ttl != forever &&
           landing.current->age >= write.ttl - shortest_ttl_ / 2;
  }

  /// True if the write should be sent again.
  bool note_answer(Sending& sending, BatchResult& answer, OnRefusal on_refusal) const {
    if (answer.error) return note_failure(sending, answer.error, on_refusal);
    try {
      *sending.landing = judge(*sending.proposal, std::move(answer.result), sending.unanswered);
      if (sending.unanswered && may_yet_apply(sending.proposal->write, *sending.landing))
        sending.landing->fate = Fate::unknown;
    } catch (const UnreadableRecord&) {
      note_failure(sending, std::current_exception(), on_refusal);
    }
    return false;
  }

  /// True if the write should be sent again.
  bool note_failure(Sending& sending, std::exception_ptr error, OnRefusal on_refusal) const {
    bool passing = false;
    bool duplicate = false;
    sending.locked_out = false;
    try {
      std::rethrow_exception(error);
    } catch (const KeyBusy& busy) {
      duplicate = true;
      passing = !busy.nested();
      sending.locked_out = passing && on_refusal == OnRefusal::try_again;
    } catch (const StoreFull&) {  // NOLINT(bugprone-empty-catch): it will be no less full in a moment
    } catch (const StoreError& failure) {
      sending.unanswered |= failure.may_have_applied();
      passing = true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the store refused the write itself
    } catch (const std::exception&) {
      sending.unanswered = true;
    }
    if (!duplicate && report().hook)
      report()(EventKind::store_error, sending.proposal->write.key, message_of(error));
    *sending.landing = {sending.unanswered ? Fate::unknown : Fate::refused, absent, std::nullopt,
                        std::move(error)};
    return sending.unanswered || (passing && on_refusal == OnRefusal::try_again);
  }

  std::shared_ptr<const Settings> settings_;
  std::shared_ptr<ErasedStore> store_;
  Duration shortest_ttl_;
  bool in_place_;
  std::shared_ptr<Channel> channel_;
  std::atomic<bool> leased_{false};
};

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
