#pragma once

// Changes that need no handler: look at a record, and replace it in one conditional write.

#include <concepts>
#include <exception>
#include <optional>
#include <string_view>
#include <utility>

#include <idem/protocol/ledger.hpp>

namespace idem::detail {

/// The record to put in place of the one seen, and how long it counts.
struct Replacement {
  Record record;
  Duration lifetime{};
};

/// Leaves a mark where a record was. A delayed write that expects the key to be absent then still fails.
inline Replacement tombstone() noexcept { return {}; }

/// Decides on a replacement from what a key holds; none leaves the record alone.
template <class F>
concept Editor = std::is_invocable_r_v<std::optional<Replacement>, F&, const Seen&>;

/// Stamps a replacement as the successor of `seen`, and encodes it.
inline Proposal propose_edit(const Ledger& ledger, std::string_view key, const Seen& seen,
                             Replacement& replacement, RecordBuffer& bytes) {
  replacement.record.owner = new_nonce();
  replacement.record.replaced = seen.record.owner;
  return ledger.propose(key, seen.version, replacement.record, replacement.lifetime, bytes);
}

/// Throws unless the write is known either to have taken effect or to have met a conflict.
inline void expect_answer(const Landing& landing) {
  if (landing.fate == Fate::refused) std::rethrow_exception(landing.error);
  if (landing.fate != Fate::unknown) return;
  throw OutcomeUnknown(fmt::format("idem: a write may or may not have applied: {}",
                                   landing.error
                                       ? message_of(landing.error)
                                       : "its reply was lost, and the record has changed again since"));
}

/// Asks `editor` about `entry`, and again about whatever a conflict shows. Gives the version written, which
/// is `absent` if that was lost with a reply; or none if the editor left the record alone. `entry` may be a
/// guess.
template <Editor F>
std::optional<Version> edit(const Ledger& ledger, std::string_view key, std::optional<Entry> entry,
                            F&& editor) {
  RecordBuffer bytes;
  for (Rounds rounds;; rounds.next()) {
    const Seen seen = ledger.see(key, entry);
    std::optional<Replacement> replacement = editor(seen);
    if (!replacement) return std::nullopt;
    Landing landing = ledger.write(propose_edit(ledger, key, seen, *replacement, bytes));
    if (landing.took_effect()) return landing.version;
    expect_answer(landing);
    entry = std::move(landing.current);
  }
}

/// `edit`, starting from a read.
template <Editor F>
std::optional<Version> edit(const Ledger& ledger, std::string_view key, F&& editor) {
  return edit(ledger, key, ledger.get(key), std::forward<F>(editor));
}

}  // namespace idem::detail
