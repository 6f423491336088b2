#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/core/gamble.hpp>
#include <idem/stores/sql/calls.hpp>
#include <idem/stores/sql/row.hpp>

namespace idem::detail::sql {

/// What a row adds to a statement besides its key and value, at most.
inline constexpr std::size_t row_overhead = 128;

/// Whether a batch's read keeps others from changing the rows.
enum class Lock { none, rows };

/// What a batch's insert does about a key that has a row.
enum class Existing { fail, replace };

/// Whether a batch reads the keys that it creates, or takes them to have no row.
enum class Creations { look_first, take_as_new };

/// Makes sorted writes in a few statements on a server. It bets that the keys in which it has seen no row
/// still have none.
template <class Connection>
class BulkWrite {
 public:
  BulkWrite(Connection& connection, std::span<const Write> writes, Creations creations)
      : connection_(connection), writes_(writes), creations_(creations), results_(writes.size()) {}

  /// Gives nothing, having changed nothing, if the bet is lost.
  std::optional<std::vector<PutResult>> run() && {
    try {
      connection_.begin_batch();
      if (stage()) {
        connection_.commit_batch();
        return std::move(results_);
      }
    } catch (...) {
      connection_.abandon();
      throw;
    }
    connection_.abandon();
    return std::nullopt;
  }

 private:
  using Indexes = std::vector<std::size_t>;

  bool stage() {
    const Instant started = steady_now();
    Indexes creations;
    Indexes changes;
    for (std::size_t i = 0; i < writes_.size(); ++i)
      (writes_[i].expected == absent ? creations : changes).push_back(i);

    // Duplicates are answered without a lock. Expired rows are replaced like any other.
    std::vector<NewRow> fresh;
    each_row(creations, Lock::none, [&](std::size_t i, Row& row, Micros now) {
      if (row.version != 0 && row.matches(absent, now)) return changes.push_back(i);
      decide(i, row, now, fresh);
    });
    std::ranges::sort(changes);

    std::vector<NewRow> replacements;
    each_row(changes, Lock::rows, [&](std::size_t i, Row& row, Micros now) {
      decide(i, row, now, row.version != 0 ? replacements : fresh);
    });

    if (!fresh.empty() && !connection_.insert(fresh, Existing::fail)) return false;
    if (!replacements.empty()) connection_.insert(replacements, Existing::replace);
    return steady_now() - started < purge_lag;
  }

  void decide(std::size_t i, Row& row, Micros now, std::vector<NewRow>& staged) {
    if (row.matches(writes_[i].expected, now)) {
      staged.push_back(successor(row.version, writes_[i], now));
      results_[i] = PutResult::applied(to_version(staged.back().version));
    } else {
      results_[i] = PutResult::conflict(row.take_entry(now));
    }
  }

  /// Shows each write's row, with a time that is later than any wait for it.
  template <class Visit>
  void each_row(const Indexes& indexes, Lock lock, const Visit& visit) {
    if (indexes.empty()) return;
    std::vector<std::string_view> keys;
    keys.reserve(indexes.size());
    for (const std::size_t i : indexes) keys.push_back(writes_[i].key);
    std::vector<Row> rows;
    if (lock == Lock::rows || creations_ == Creations::look_first) rows = connection_.rows(keys, lock);
    const Micros now = connection_.now();
    auto next = rows.begin();
    for (const std::size_t i : indexes) {
      Row missing;
      visit(i, next != rows.end() && next->key == writes_[i].key ? *next++ : missing, now);
    }
  }

  Connection& connection_;
  std::span<const Write> writes_;
  Creations creations_;
  std::vector<PutResult> results_;
};

/// Makes `writes` without reading the keys that they create, if that has been paying and none has a row.
template <Source S>
std::optional<std::vector<PutResult>> put_as_new(S& source, std::span<const Write> writes,
                                                 Patience patience) {
  thread_local Gamble all_new;
  if (!all_new.worth_taking()) return std::nullopt;
  // A lock may well be on a duplicate, which a read would not have to wait for.
  patience.lock_wait = std::min<Duration>(patience.lock_wait, std::chrono::milliseconds{50});
  std::optional<std::vector<PutResult>> results;
  try {
    results = with_writer(source, patience, [&](auto& connection) {
      return BulkWrite{connection, writes, Creations::take_as_new}.run();
    });
  } catch (const KeyBusy&) {  // NOLINT(bugprone-empty-catch): the bet is lost
  }
  all_new.settle(results.has_value());
  return results;
}

/// Makes all of the sorted `writes` in one commit, or none if they need to go one by one.
template <Source S>
std::optional<std::vector<PutResult>> put_together(S& source, std::span<const Write> writes) {
  const Patience patience = Patience::of(source.database().options());
  purge_if_due(source, patience);
  if constexpr (S::has_one_writer) {
    return with_writer(source, patience, [&](auto& connection) { return connection.put_all(writes); });
  } else {
    // In the application's transaction, MySQL would keep a failed insert's locks to the end.
    if (!S::is_joined && writes.front().expected == absent) {
      if (auto results = put_as_new(source, writes, patience)) return results;
    }
    const auto bulk = [&](auto& connection) {
      return BulkWrite{connection, writes, Creations::look_first}.run();
    };
    // Each lost bet turns some keys into duplicates, which the next try does not write.
    constexpr int tries = 8;
    try {
      for (int i = 0; i < tries && !patience.spent(); ++i) {
        if (auto results = with_writer(source, patience, bulk)) return results;
      }
    } catch (const KeyBusy&) {
      // One busy key must not fail the rest.
      return std::nullopt;
    }
    return std::nullopt;
  }
}

/// A `put_many` on its way.
template <Source S>
class Batch {
 public:
  Batch(S& source, std::span<const Write> writes) : source_(source), results_(writes.size()) {
    for (std::size_t i = 0; i < writes.size(); ++i) {
      try {
        source.database().check_writable(writes[i].key);
        places_.push_back(i);
      } catch (const KeyBusy&) {
        results_[i].error = std::current_exception();
      }
    }
    // Batches that take their locks in one order cannot deadlock.
    std::ranges::sort(places_, {}, [&](std::size_t i) { return writes[i].key; });
    for (const std::size_t i : places_) sorted_.push_back(writes[i]);
    if (std::ranges::adjacent_find(sorted_, {}, &Write::key) != sorted_.end()) {
      throw InvalidArgument("idem: the keys of a batch must differ");
    }
  }

  std::vector<BatchResult> run() && {
    while (done_ < sorted_.size()) {
      const std::span<const Write> chunk = next_chunk();
      try {
        auto results = chunk.size() > 1 ? put_together(source_, chunk) : std::nullopt;
        if (!results) {
          put_singly(chunk);
          continue;
        }
        for (std::size_t i = 0; i < chunk.size(); ++i) {
          if ((*results)[i]) source_.database().purge_schedule().count(chunk[i]);
        }
        for (PutResult& result : *results) answer({std::move(result), nullptr});
      } catch (const StoreError& error) {
        // A joined transaction that was killed has lost the earlier chunks too.
        if (done_ == 0 || (S::is_joined && holds<TransactionAborted>(std::current_exception()))) throw;
        const auto unsent = error.may_have_applied()
                                ? std::make_exception_ptr(StoreError(error.what(), Applied::no))
                                : std::current_exception();
        const Write* const end_of_chunk = chunk.data() + chunk.size();
        while (done_ < sorted_.size())
          answer({{}, &sorted_[done_] < end_of_chunk ? std::current_exception() : unsent});
      }
    }
    return std::move(results_);
  }

 private:
  [[nodiscard]] std::span<const Write> next_chunk() const {
    // As hexadecimal, this is half of the smallest packet limit that a server has by default.
    constexpr std::size_t most_bytes = std::size_t{4} << 20;
    std::size_t end = done_;
    for (std::size_t bytes = 0; end < sorted_.size(); ++end) {
      bytes += sorted_[end].key.size() + sorted_[end].value.size() + row_overhead;
      if (bytes > most_bytes && end > done_) break;
    }
    return std::span{sorted_}.subspan(done_, end - done_);
  }

  void put_singly(std::span<const Write> chunk) {
    const SqlOptions& options = source_.database().options();
    // Set at the first busy key, so that many of them cannot add their waits up without end.
    std::optional<Instant> give_up;
    std::exception_ptr busy;
    for (const Write& write : chunk) {
      if (give_up && steady_now() >= *give_up) {
        answer({{}, busy});
        continue;
      }
      Patience patience = Patience::of(options);
      if (give_up) patience.lock_wait = {};
      try {
        answer({put(source_, write, patience), nullptr});
      } catch (const KeyBusy&) {
        if (!give_up) give_up = patience.deadline;
        busy = std::current_exception();
        answer({{}, busy});
      }
    }
  }

  void answer(BatchResult result) { results_[places_[done_++]] = std::move(result); }

  S& source_;
  std::vector<BatchResult> results_;
  /// For each of `sorted_`, where the caller had it.
  std::vector<std::size_t> places_;
  std::vector<Write> sorted_;
  std::size_t done_ = 0;
};

}  // namespace idem::detail::sql
