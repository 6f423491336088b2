#pragma once

// Marking keys as done with no handler: one write each.

#include <algorithm>
#include <cstddef>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <idem/protocol/batch.hpp>
#include <idem/protocol/edit.hpp>

namespace idem {

/// What became of one key of an `insert_many` that failed part way.
enum class Insertion { inserted, duplicate, not_inserted, unknown };

/// `insert_many` failed after some of its keys were, or may have been, inserted. A second try would call
/// those duplicates, so act on `results` first.
class PartialInsert : public OutcomeUnknown {
 public:
  PartialInsert(const std::string& cause, std::vector<Insertion> results)
      : OutcomeUnknown(cause), results_(std::move(results)) {}

  /// One for each key, in order.
  [[nodiscard]] const std::vector<Insertion>& results() const noexcept { return results_; }

 private:
  std::vector<Insertion> results_;
};

namespace detail {

/// A key is taken unless it is absent or its last attempt failed.
inline bool is_taken(const Seen& seen) noexcept {
  return seen.record.state != State::tombstone && seen.record.state != State::failed;
}

inline Replacement insertion(const Settings& settings, const Seen& seen) noexcept {
  if (is_taken(seen)) return no_change();
  const Record& old = seen.record;
  return Replacement{{.state = State::done,
                      .attempt = old.attempt + 1,
                      .fingerprint = old.fingerprint,
                      .operation = old.operation,
                      .note = old.note},
                     settings.retention};
}

IDEM_FLATTEN bool insert(const LazyLedger auto& ledger, const Key& key) {
  const StoredKey stored{ledger.settings(), key};
  const bool inserted = edit(ledger, stored, std::nullopt, [&](const Seen& seen) {
                          return insertion(ledger.settings(), seen);
                        }).has_value();
  ledger.report()(inserted ? Status::executed : Status::replayed, stored);
  return inserted;
}

/// One key's way through `insert_many`.
class BatchedInsert {
 public:
  BatchedInsert(const Settings& settings, const Key& key, std::size_t index)
      : key_(settings, key), index_(index) {}

  std::optional<Proposal> propose(const Ledger& ledger) {
    if (settled_) return std::nullopt;
    const Seen seen = ledger.see(key_, entry_);
    if (auto replacement = insertion(ledger.settings(), seen); replacement.wanted)
      return propose_edit(ledger, key_, seen, replacement, bytes_);
    settle(Insertion::duplicate);
    ledger.report()(Status::replayed, key_);
    return std::nullopt;
  }

  void accept(const Ledger& ledger, Landing&& landing) {
    if (landing.took_effect()) {
      settle(Insertion::inserted);
      return ledger.report()(Status::executed, key_);
    }
    if (landing.fate == Fate::unknown) settle(Insertion::unknown);
    expect_answer(landing);
    rounds_.next();
    entry_ = std::move(landing.current);
  }

  [[nodiscard]] std::size_t index() const noexcept { return index_; }
  [[nodiscard]] Insertion result() const noexcept { return result_; }

 private:
  void settle(Insertion result) noexcept {
    settled_ = true;
    result_ = result;
  }

  StoredKey key_;
  std::size_t index_;
  std::optional<Entry> entry_;
  RecordBuffer bytes_;
  Rounds rounds_;
  Insertion result_ = Insertion::not_inserted;
  bool settled_ = false;
};

/// What became of each key of a batch, and the first failure.
struct Insertions {
  std::vector<Insertion> results;
  std::exception_ptr error{};
};

/// Leaves out each key that is not its own `first` occurrence, as `insert_in_turn` does.
Insertions insert_together(const LazyLedger auto& ledger, std::span<const Key> keys,
                           std::span<const std::size_t> first) {
  std::vector<BatchedInsert> inserts;
  inserts.reserve(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (first[i] == i) inserts.emplace_back(ledger.settings(), keys[i], i);
  }
  const auto errors = write_in_rounds(
      ledger, inserts.size(), [&](std::size_t n) { return inserts[n].propose(ledger); },
      [&](std::size_t n, Landing&& landing) { inserts[n].accept(ledger, std::move(landing)); });

  std::vector<Insertion> results(keys.size());
  for (const BatchedInsert& one : inserts) results[one.index()] = one.result();
  const auto error =
      std::find_if(errors.begin(), errors.end(), [](const auto& one) { return one != nullptr; });
  return {std::move(results), error != errors.end() ? *error : nullptr};
}

/// For a store that is `in_place`, which has no round trips to share and loses no replies.
Insertions insert_in_turn(const LazyLedger auto& ledger, std::span<const Key> keys,
                          std::span<const std::size_t> first) {
  Insertions batch{std::vector(keys.size(), Insertion::not_inserted)};
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (first[i] != i) continue;
    try {
      batch.results[i] = insert(ledger, keys[i]) ? Insertion::inserted : Insertion::duplicate;
    } catch (const Error&) {
      if (!batch.error) batch.error = std::current_exception();
    }
  }
  return batch;
}

std::vector<bool> insert_many(const LazyLedger auto& ledger, std::span<const Key> keys) {
  // A repeat is never written: if its key expired or was erased during the batch, it would go in twice.
  const auto first = first_occurrences(keys.size(), [&](std::size_t i) { return keys[i].str(); });
  auto [results, error] =
      ledger.in_place() ? insert_in_turn(ledger, keys, first) : insert_together(ledger, keys, first);
  std::vector<bool> inserted(keys.size());
  bool changed = false;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (first[i] != i) {
      results[i] = results[first[i]] == Insertion::inserted ? Insertion::duplicate : results[first[i]];
      if (results[i] == Insertion::duplicate)
        ledger.report()(EventKind::replayed, ledger.settings().locate(keys[i]));
    }
    inserted[i] = results[i] == Insertion::inserted;
    changed |= inserted[i] || results[i] == Insertion::unknown;
  }
  if (!error) return inserted;
  if (!changed || holds<TransactionAborted>(error)) std::rethrow_exception(error);
  throw PartialInsert(fmt::format("idem: only part of the batch was inserted: {}", message_of(error)),
                      std::move(results));
}

}  // namespace detail
}  // namespace idem
