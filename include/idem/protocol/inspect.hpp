#pragma once

// What an operator can see and change.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <idem/protocol/edit.hpp>
#include <idem/protocol/steps.hpp>

namespace idem {

/// The state of a record, as an operator sees it.
enum class RecordState {
  issued,      ///< A token that is not used yet.
  processing,  ///< A holder has it, and its lease is alive.
  in_doubt,
  failed,
  done,
  unreadable,  ///< Damaged, foreign or in a newer format; `last_error` says which.
};

/// The enumerator's name.
constexpr std::string_view to_string(RecordState state) {
  constexpr std::array names{"issued", "processing", "in_doubt", "failed", "done", "unreadable"};
  return names.at(static_cast<std::size_t>(state));
}

/// A record, without its result.
struct RecordInfo {
  Key key;
  RecordState state = RecordState::unreadable;
  Version version{};
  /// Time since the last write, which may have been a renewal, by the store's clock.
  Duration age{};
  std::uint64_t attempts = 0;
  std::string operation{};
  std::string note{};
  std::size_t result_bytes = 0;

  // The rest is kept only while the record is unfinished.

  /// "host:pid" of the last attempt, and when it began by that host's clock.
  std::string holder{};
  std::chrono::system_clock::time_point since{};
  std::string trace_id{};
  std::string last_error{};
  /// The names of the finished steps.
  std::vector<std::string> steps{};
};

/// What fmt prints: the key, the state and the count of attempts.
inline std::string to_string(const RecordInfo& info) {
  return fmt::format("{} {} (attempts: {})", info.key, to_string(info.state), info.attempts);
}

/// Which records `list` gives.
struct ListFilter {
  /// Empty means all.
  std::vector<RecordState> states{};
  /// Since the last write; for a record that is processing, since its attempt began.
  Duration min_age{};
  std::size_t limit = 1000;
};

namespace detail {

inline RecordState state_of(const Seen& seen) noexcept {
  if (seen.in_doubt()) return RecordState::in_doubt;
  if (seen.record.state == State::pending) return RecordState::processing;
  if (seen.record.state == State::issued) return RecordState::issued;
  return seen.record.state == State::failed ? RecordState::failed : RecordState::done;
}

inline std::optional<RecordInfo> describe(const Key& key, const Entry& entry) {
  RecordInfo info{.key = key, .version = entry.version, .age = entry.age};
  try {
    const Seen seen{entry};
    const Record& record = seen.record;
    if (record.state == State::tombstone) return std::nullopt;
    for (const Step& step : read_steps(record.steps)) info.steps.emplace_back(step.name);
    info.state = state_of(seen);
    info.attempts = record.attempt;
    info.operation = record.operation;
    info.note = record.note;
    info.result_bytes = record.result.size();
    info.holder = record.holder;
    info.since += std::chrono::seconds{std::min<std::uint64_t>(record.since, std::uint64_t{1} << 33)};
    info.trace_id = record.trace_id;
    info.last_error = record.error;
  } catch (const UnreadableRecord& error) {
    info.last_error = error.what();
  }
  return info;
}

inline std::optional<RecordInfo> inspect(const Ledger& ledger, const Key& key) {
  const auto entry = ledger.get(StoredKey{ledger.settings(), key});
  return entry ? describe(key, *entry) : std::nullopt;
}

inline bool passes(const RecordInfo& info, const ListFilter& filter) {
  const auto& states = filter.states;
  if (!states.empty() && std::find(states.begin(), states.end(), info.state) == states.end()) return false;
  if (info.age >= filter.min_age) return true;
  // Renewals keep a stuck handler's record young. `since` is rounded down to a second.
  const bool running = info.state == RecordState::processing && !info.holder.empty();
  const auto started = std::chrono::duration_cast<std::chrono::seconds>(info.since.time_since_epoch());
  return running && calendar_now() - started - std::chrono::seconds{1} >= filter.min_age;
}

std::vector<RecordInfo> list(const LazyLedger auto& ledger, const ListFilter& filter) {
  const std::string& prefix = ledger.settings().prefix;
  std::vector<RecordInfo> found;
  if (filter.limit == 0) return found;
  const auto visit = [&](std::string_view key, const Entry& entry) {
    auto info = describe(Key::parse(key.substr(prefix.size())), entry);
    if (info && passes(*info, filter)) found.push_back(std::move(*info));
    return found.size() < filter.limit;
  };
  ledger.reporting(prefix, [&] { with_store_errors([&] { ledger.store().scan(prefix, visit); }); });
  // A scan may show a key twice.
  std::sort(found.begin(), found.end(),
            [](const auto& a, const auto& b) { return a.key.str() < b.key.str(); });
  found.erase(
      std::unique(found.begin(), found.end(), [](const auto& a, const auto& b) { return a.key == b.key; }),
      found.end());
  return found;
}

/// Settles a key in doubt as done with `result`, or as failed if there is none. False if it is not in doubt.
bool resolve(const LazyLedger auto& ledger, const Key& key, std::optional<std::string_view> result) {
  const Settings& settings = ledger.settings();
  require_at_most("the result", result.value_or("").size(), settings.max_result_bytes);
  const auto settled = [&](const Seen& seen) {
    if (!seen.in_doubt()) return no_change();
    const Record& old = seen.record;
    Record record = old;
    record.state = State::failed;
    record.lease = {};
    if (result) {
      record = {.state = State::done,
                .attempt = old.attempt,
                .fingerprint = old.fingerprint,
                .operation = old.operation,
                .note = old.note,
                .result = *result};
    }
    return Replacement{record, settings.retention};
  };
  return edit(ledger, StoredKey{settings, key}, settled).has_value();
}

bool forget(const LazyLedger auto& ledger, const Key& key) {
  const StoredKey stored{ledger.settings(), key};
  std::optional<Entry> entry = ledger.get(stored);
  if (const auto info = entry ? describe(key, *entry) : std::nullopt;
      info && info->state == RecordState::unreadable) {
    // Nothing else can clear an unreadable record, so let a readable stand-in have its version.
    RecordBuffer stand_in;
    encode({.state = State::failed}, stand_in);
    entry->value = stand_in.view();
  }
  const auto erased = [](const Seen& seen) {
    return seen.record.state == State::tombstone ? no_change() : tombstone();
  };
  return edit_by_writes(ledger, stored, std::move(entry), erased).has_value();
}

}  // namespace detail
}  // namespace idem

template <>
struct fmt::formatter<idem::RecordState> : idem::detail::ToStringFormatter {};
template <>
struct fmt::formatter<idem::RecordInfo> : idem::detail::ToStringFormatter {};
