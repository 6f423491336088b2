#pragma once

// The protocol's decisions, as pure functions. Single calls, batches and transactions all come here.

#include <exception>
#include <optional>
#include <string_view>
#include <utility>

#include <idem/protocol/outcome.hpp>
#include <idem/protocol/record.hpp>
#include <idem/store/store.hpp>

namespace idem::detail {

/// What a caller asks of a key.
struct Intent {
  std::string_view fingerprint{};
  /// Tokens: a key without a record is rejected instead of claimed.
  bool must_be_issued = false;
  /// The caller will rerun or recover a key that is in doubt.
  bool takes_over_doubt = false;
};

/// `executed` if the caller may claim the key; otherwise its answer.
inline Status decide(const Seen& seen, const Intent& intent) noexcept {
  const Record& record = seen.record;
  if (record.state == State::tombstone) return intent.must_be_issued ? Status::rejected : Status::executed;
  if (record.state == State::issued) return Status::executed;
  if (record.state == State::spent) return Status::rejected;
  if (record.fingerprint != intent.fingerprint) return Status::mismatch;
  if (record.state == State::done) return Status::replayed;
  if (record.state == State::done_without_result) return Status::not_replayable;
  if (seen.in_doubt()) return intent.takes_over_doubt ? Status::executed : Status::in_doubt;
  return record.state == State::failed ? Status::executed : Status::in_progress;
}

/// The state in which an attempt without a result leaves its key. Its own failure says nothing about an
/// earlier attempt that vanished.
constexpr State state_after_failure(bool surely_no_effect, bool earlier_doubt) noexcept {
  return surely_no_effect && !earlier_doubt ? State::failed : State::doubt;
}

/// A conditional write of a record, with the marks by which its writer knows it again.
struct Proposal {
  Write write;
  Nonce owner;
  Nonce replaced;
  /// Of the write's key, for a store in this process.
  KeyHash hash{};
};

/// What became of a Proposal.
enum class Fate {
  applied,
  /// It applied, and another call has written since.
  overwritten,
  /// It did not apply and never will: the key holds something else.
  conflict,
  /// It did not apply and never will: the store failed.
  refused,
  unknown,
};

struct Landing {
  [[nodiscard]] bool took_effect() const noexcept {
    return fate == Fate::applied || fate == Fate::overwritten;
  }

  Fate fate = Fate::unknown;
  /// If applied.
  Version version{};
  /// What the key holds, unless the write applied or there is an error.
  std::optional<Entry> current{};
  /// Why the store's last answer is missing.
  std::exception_ptr error{};
};

/// Reads the store's answer. `resent` says that an earlier copy of the write may have applied.
inline Landing judge(const Proposal& proposal, PutResult&& answer, bool resent) {
  if (answer) return {Fate::applied, answer.version};
  // Records hold their owner's nonce, so equal bytes are this very write.
  if (answer.current && answer.current->value == proposal.write.value)
    return {Fate::applied, answer.current->version};
  Fate fate = resent ? Fate::unknown : Fate::conflict;
  if (resent && answer.current) {
    const Record current = decode(answer.current->value);
    if (current.replaced == proposal.owner) {
      fate = Fate::overwritten;
    } else if (current.replaced == proposal.replaced || current.owner == proposal.replaced) {
      // The record follows straight on the one that this write expected, leaving no room for it.
      fate = Fate::conflict;
    }
  }
  return {fate, absent, std::move(answer.current)};
}

}  // namespace idem::detail
