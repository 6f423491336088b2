#pragma once

// Changes that need no handler: look at a record, and replace it in one conditional write.

#include <concepts>
#include <exception>
#include <new>
#include <optional>
#include <string_view>
#include <utility>

#include <idem/protocol/ledger.hpp>

namespace idem::detail {

/// The record to put in place of the one seen, and how long it counts.
struct Replacement {
  Record record{};
  Duration lifetime{};
  /// In place of std::optional, whose union would keep the compiler from dissolving the record.
  bool wanted = true;
};

/// Leaves a mark where a record was. A delayed write that expects the key to be absent then still fails.
inline Replacement tombstone() noexcept { return {}; }

inline Replacement no_change() noexcept { return {.wanted = false}; }

/// Decides on a replacement from what a key holds.
template <class F>
concept Editor = std::is_invocable_r_v<Replacement, F&, const Seen&>;

/// Stamps a replacement as the successor of `seen`, and encodes it.
inline Proposal propose_edit(const Ledger& ledger, const StoredKey& key, const Seen& seen,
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

/// Runs writes after which a plain std::bad_alloc would read as "nothing took effect".
template <std::invocable Writes>
auto unknown_if_out_of_memory(const Writes& writes) {
  // Made beforehand, as a copy needs no memory.
  static const OutcomeUnknown unknown{"idem: a write may or may not have applied: memory ran out"};
  try {
    return writes();
  } catch (const std::bad_alloc&) {
    throw OutcomeUnknown{unknown};
  }
}

/// Asks `editor` about `entry`, and again about whatever a conflict shows. Gives the version written, which
/// is `absent` if that was lost with a reply; or none if the editor left the record alone. `entry` may be a
/// guess.
template <Editor F>
IDEM_APART std::optional<Version> edit_by_writes(const Ledger& ledger, const StoredKey& key,
                                                 std::optional<Entry>&& entry, F&& editor) {
  RecordBuffer bytes;
  for (Rounds rounds;; rounds.next()) {
    const Seen seen = ledger.see(key, entry);
    Replacement replacement = editor(seen);
    if (!replacement.wanted) return std::nullopt;
    const Proposal proposal = propose_edit(ledger, key, seen, replacement, bytes);
    Landing landing = unknown_if_out_of_memory([&] {
      Landing answered = ledger.write(proposal);
      expect_answer(answered);
      return answered;
    });
    if (landing.took_effect()) return landing.version;
    entry = std::move(landing.current);
  }
}

/// `edit_by_writes`, or the same under one lock if the store is in this process.
template <Editor F>
IDEM_INLINE std::optional<Version> edit(const Ledger& ledger, const StoredKey& key,
                                        std::optional<Entry>&& entry, F&& editor) {
  if (!ledger.in_place()) return edit_by_writes(ledger, key, std::move(entry), editor);
  RecordBuffer bytes;
  const Version version = ledger.exchange(key, [&](const Seen& seen, Write& write) {
    Replacement replacement = editor(seen);
    if (replacement.wanted) write = propose_edit(ledger, key, seen, replacement, bytes).write;
    return replacement.wanted;
  });
  return version != absent ? std::optional{version} : std::nullopt;
}

/// `edit`, starting from a read.
template <Editor F>
std::optional<Version> edit(const Ledger& ledger, const StoredKey& key, F&& editor) {
  return edit(ledger, key, ledger.first_look(key), std::forward<F>(editor));
}

}  // namespace idem::detail
