#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <idem/core/fingerprint.hpp>
#include <idem/core/process.hpp>
#include <idem/protocol/decide.hpp>
#include <idem/protocol/lease.hpp>
#include <idem/protocol/ledger.hpp>

namespace idem::detail {

/// This process's "host:pid".
inline std::string_view holder_name() {
  struct Name {
    std::array<char, 80> text;
    std::size_t size;
    std::uint32_t generation;
  };
  thread_local Name name{};
  if (name.generation != fork_generation()) [[unlikely]] {
    name.size = process_name().copy(name.text.data(), name.text.size());
    name.generation = fork_generation();
  }
  return {name.text.data(), name.size};
}

/// How a call means to hold its key.
struct Manner {
  Tenure tenure = Tenure::on_thread;
  /// It can settle a key that is in doubt.
  bool recovers = false;
  /// A transaction's lock holds the key, so there is no lease to renew and nothing to do on abandonment.
  bool in_transaction = false;
  /// Added to the first lease, and no renewal is made before it has passed.
  Duration min_hold{};
};

/// The last record that a holder writes.
struct Ending {
  State state = State::done;
  Duration lifetime{};
  std::string_view result{};
  std::string_view error{};
};

/// What a Holder knows of the claim that it has proposed or made.
struct Hold {
  // User-provided, so that making one does not zero its buffer.
  Hold() noexcept {}  // NOLINT(modernize-use-equals-default)

  std::uint32_t generation = fork_generation();
  bool holding = false;
  bool earlier_doubt = false;
  bool labelled = false;
  Nonce owner;
  Nonce replaced;
  std::uint64_t attempt = 0;
  Version version;
  std::string steps;
  /// Only compared: a lock that its work moved away may end on another thread.
  const std::uint32_t* counted_in = nullptr;
  LeaseTerms terms;
  Lease lease;
  RecordBuffer pending;
  /// The pending record, unsealed.
  std::string_view body;
  std::unique_ptr<RecordBuffer> renewed;
};

/// One call's hold on one key, from asking for it to letting it go. It must stay where it is meanwhile, and
/// so must the options that it was given.
class Holder {
 public:
  IDEM_INLINE Holder(Ledger& ledger, const Key& key, const Fingerprint& fingerprint, const CallOptions& call,
                     const Manner& manner)
      : ledger_(ledger),
        key_(ledger.settings(), key),
        fingerprint_(fingerprint),
        manner_(manner),
        call_(call) {
    check_options(call);
    if (!manner.in_transaction) scheduler_ = &ledger.scheduler();
  }
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  IDEM_INLINE ~Holder() {
    if (!hold_) return;
    if (hold_->holding) [[unlikely]]
      abandon();
    if (hold_->counted_in == &thread_state.claims_on_stack) --thread_state.claims_on_stack;
  }

  [[nodiscard]] Ledger& ledger() const noexcept { return ledger_; }
  [[nodiscard]] const StoredKey& key() const noexcept { return key_; }
  [[nodiscard]] Duration wait() const noexcept { return call_.wait.value_or(ledger_.settings().wait); }
  [[nodiscard]] bool in_transaction() const noexcept { return manner_.in_transaction; }

  /// The write that would claim the key, which holds `seen` and which `decide` has found free.
  Proposal propose_claim(const Seen& seen) {
    const Settings& settings = ledger_.settings();
    hold_.emplace().earlier_doubt = seen.in_doubt();
    Record record{.state = State::pending,
                  .owner = new_nonce(manner_.tenure),
                  .replaced = seen.record.owner,
                  .attempt = seen.record.attempt + 1,
                  .fingerprint = fingerprint_.bytes(),
                  .lease = plus(settings.lease, manner_.min_hold),
                  .since = static_cast<std::uint64_t>(calendar_now().count()),
                  .holder = holder_name(),
                  .trace_id = call_.trace_id,
                  .operation = or_else(call_.operation, seen.record.operation),
                  .note = or_else(call_.note, seen.record.note),
                  .error = seen.record.error,
                  .steps = seen.record.steps};
    hold_->owner = record.owner;
    hold_->replaced = record.replaced;
    hold_->attempt = record.attempt;
    hold_->labelled = !record.operation.empty() || !record.note.empty();
    if (!record.steps.empty()) hold_->steps = record.steps;
    const Proposal proposal =
        ledger_.propose(key_, seen.version, record, settings.pending_lifetime(record.lease), hold_->pending);
    hold_->body = ledger_.body_in(proposal.write.value);
    hold_->terms = {{key_, absent, hold_->body, proposal.write.ttl},
                    settings.lease,
                    plus(ledger_.now(), manner_.min_hold)};
    if (manner_.min_hold != Duration::zero()) [[unlikely]]
      renew_without_hold();
    return proposal;
  }

  [[nodiscard]] Intent intent() const noexcept {
    const Settings& settings = ledger_.settings();
    return {fingerprint_.bytes(), settings.must_be_issued,
            manner_.recovers || settings.on_doubt == OnDoubt::rerun};
  }

  /// The claim applied as `version`.
  void start(Version version) {
    hold_->version = hold_->terms.write.expected = version;
    if (manner_.tenure == Tenure::on_thread) hold_->counted_in = &++thread_state.claims_on_stack;
    if (manner_.in_transaction) return;
    scheduler_->watch(hold_->lease, ledger_.channel(), hold_->terms);
    hold_->holding = true;
  }

  /// Nobody, if no claim was proposed.
  [[nodiscard]] Nonce owner() const noexcept { return hold_ ? hold_->owner : Nonce{}; }

  // The rest is for after `start`.

  [[nodiscard]] std::uint64_t attempt() const noexcept { return hold_->attempt; }
  /// The version of the claim itself.
  [[nodiscard]] Version fence() const noexcept { return hold_->terms.write.expected; }
  /// False once it has ended, and in a forked child, where the parent's claims are inert.
  [[nodiscard]] bool holding() const noexcept {
    return hold_->holding && hold_->generation == fork_generation();
  }

  /// Whether something other than this attempt's own failure may have taken effect.
  [[nodiscard]] bool earlier_doubt() const noexcept { return hold_->earlier_doubt; }
  void set_earlier_doubt(bool doubt) noexcept { hold_->earlier_doubt = doubt; }

  [[nodiscard]] std::stop_token stop_token() {
    if (manner_.in_transaction) return {};
    if (holding()) return hold_->lease.stop_token(ledger_.now());
    std::stop_source stopped;
    stopped.request_stop();
    return stopped.get_token();
  }

  /// The finished steps, of this attempt and earlier ones. Every later record but a success carries them.
  [[nodiscard]] std::string& steps() noexcept { return hold_->steps; }

  /// Writes the pending record again, with the steps as they are now.
  Landing save_steps() {
    Record record = decode_body(hold_->body);
    record.steps = hold_->steps;
    RecordBuffer bytes;
    return write_as_owner(ledger_.propose(key_, hold_->version, record,
                                          ledger_.settings().pending_lifetime(record.lease), bytes));
  }

  /// Stops renewing, and leaves the record as it is. False if there was nothing to stop.
  bool let_go() noexcept {
    const bool held = holding();
    hold_->holding = false;
    if (!held) return false;
    hold_->lease.end(ledger_.report());
    hold_->version = std::max(hold_->version, hold_->lease.last_version());
    return true;
  }

  /// The write that ends the claim.
  Proposal propose_end(const Ending& ending, RecordBuffer& bytes) const {
    const bool unfinished = ending.state == State::failed || ending.state == State::doubt;
    Record record{.state = ending.state,
                  .owner = hold_->owner,
                  .replaced = hold_->replaced,
                  .attempt = hold_->attempt,
                  .fingerprint = fingerprint_.bytes(),
                  .result = ending.result};
    if (ending.state == State::pending) {
      // A lock kept for the rest of its minimum hold. Under a new owner, no late renewal can take it for its
      // own.
      record = {
          .state = State::pending, .owner = new_nonce(), .replaced = hold_->owner, .lease = ending.lifetime};
    } else if (unfinished || hold_->labelled) [[unlikely]] {
      const Record pending = decode_body(hold_->body);
      record.operation = pending.operation;
      record.note = pending.note;
      if (unfinished) {
        record.since = pending.since;
        record.holder = pending.holder;
        record.trace_id = pending.trace_id;
        record.error = ending.error;
        record.steps = hold_->steps;
      }
    }
    return ledger_.propose(key_, hold_->version, record, ending.lifetime, bytes);
  }

  /// Ends the claim. True if the store confirmed `ending`.
  IDEM_FLATTEN bool end(const Ending& ending) noexcept { return let_go() && write_end(ending); }

  /// The same, after `let_go`.
  IDEM_FLATTEN bool write_end(const Ending& ending) noexcept {
    return try_success_in_place(ending) || record_end(ending);
  }

  /// Writes `ending`, after `let_go`; or carries on from what became of it in a batch.
  IDEM_APART bool record_end(const Ending& ending, Landing* batched = nullptr) noexcept {
    try {
      RecordBuffer bytes;
      const bool settled = batched != nullptr && (batched->fate == Fate::applied || batched->error);
      const Landing landing = settled ? std::move(*batched) : write_as_owner(propose_end(ending, bytes));
      if (landing.fate == Fate::applied) return true;
      if (landing.fate == Fate::refused && holds<StoreFull>(landing.error)) {
        // There is no room for the result or the error's text, but duplicates should learn how it ended.
        const State bare = ending.result.empty() ? ending.state : State::done_without_result;
        const Fate fate = write_as_owner(propose_end({bare, ending.lifetime}, bytes)).fate;
        if (fate == Fate::applied && bare == ending.state) return true;
      }
      const std::string cause =
          landing.error ? message_of(landing.error) : "the record is no longer this holder's";
      if (!landing.error && hold_->lease.note_loss()) ledger_.report()(EventKind::lease_lost, key_, cause);
      ledger_.report()(EventKind::not_recorded, key_, cause);
    } catch (const std::exception& error) {
      ledger_.report()(EventKind::not_recorded, key_, error.what());
    } catch (...) {
      ledger_.report()(EventKind::not_recorded, key_);
    }
    return false;
  }

 private:
  static std::string_view or_else(std::string_view text, std::string_view other) noexcept {
    return text.empty() ? other : text;
  }

  IDEM_COLD void abandon() noexcept {
    if (!let_go()) return;
    constexpr std::string_view why = "the claim was dropped unfinished";
    record_end({State::doubt, ledger_.settings().retention, {}, why});
    ledger_.report()(EventKind::in_doubt, key_, why);
  }

  /// The usual ending, with nothing in its way that only a rarer one needs.
  bool try_success_in_place(const Ending& ending) noexcept {
    const bool usual = ending.state == State::done || ending.state == State::tombstone;
    if (!ledger_.in_place() || !usual || hold_->labelled) return false;
    try {
      RecordBuffer bytes;
      // The result is a record's last field, so it can go to the store without a copy on the way.
      return ledger_.try_in_place(key_, propose_end({ending.state, ending.lifetime}, bytes).write,
                                  ending.result);
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  /// Renewals begin once the minimum hold is over, so they write the ordinary lease.
  IDEM_APART void renew_without_hold() {
    Record record = decode_body(hold_->body);
    record.lease = ledger_.settings().lease;
    hold_->renewed = std::make_unique<RecordBuffer>();
    hold_->terms.write =
        ledger_
            .propose(key_, absent, record, ledger_.settings().pending_lifetime(record.lease), *hold_->renewed)
            .write;
    hold_->terms.write.value = ledger_.body_in(hold_->terms.write.value);
  }

  /// A conflict with the holder's own pending record means only that a renewal got there first.
  Landing write_as_owner(Proposal proposal) {
    for (Rounds rounds;; rounds.next()) {
      Landing landing = ledger_.write(proposal, OnRefusal::try_again);
      if (landing.fate == Fate::applied) hold_->version = landing.version;
      if (!landing.current || !ledger_.see(key_, landing.current).held_by(hold_->owner)) return landing;
      proposal.write.expected = hold_->version = landing.current->version;
    }
  }

  Ledger& ledger_;
  StoredKey key_;
  Fingerprint fingerprint_;
  Manner manner_;
  /// Its views are read only until the claim is made.
  const CallOptions& call_;
  Scheduler* scheduler_ = nullptr;
  /// From the first proposed claim on, so a replay neither builds nor destroys it.
  std::optional<Hold> hold_;
};

}  // namespace idem::detail
