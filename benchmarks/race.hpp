#pragma once

// Interleaves contenders. In each round every entrant has one turn, in which it repeats a lap of fixed size
// until the turn's time is up. A sample is the mean over a turn's laps.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "measure.hpp"

namespace bench {

/// Names a piece of software and its version, for the report.
inline void about(std::string_view software) {
  fmt::print("# {}\n", software.substr(0, software.find('\n')));
}

/// "1 caller", "16 callers".
inline std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// "100 B", "1 KiB".
inline std::string size_name(std::size_t bytes) {
  if (bytes % (1 << 20) == 0) return fmt::format("{} MiB", bytes >> 20);
  return bytes % 1024 == 0 ? fmt::format("{} KiB", bytes >> 10) : fmt::format("{} B", bytes);
}

/// The size of a lap.
struct Load {
  /// By each caller.
  std::size_t calls = 1;
  std::size_t callers = 1;
  /// Keys in each call.
  std::size_t batch = 1;
  /// At least a UUID's 36.
  std::size_t key_bytes = 36;
};

/// One pass of one contender over keys that nobody has used.
class Lap {
 public:
  using Totals = std::vector<std::pair<std::string, double>>;

  Lap(const Load& load, Totals& totals)
      : load_(load), keys_(request_ids(load.calls * load.callers * load.batch)), totals_(totals) {
    for (std::string& key : keys_) key.resize(load.key_bytes, 'k');
  }

  [[nodiscard]] const Load& load() const { return load_; }
  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  [[nodiscard]] const std::string& key(std::size_t index) const { return keys_[index]; }
  /// The keys of the call that starts at `first`.
  [[nodiscard]] std::span<const std::string> batch(std::size_t first) const {
    return {&keys_[first], load_.batch};
  }
  [[nodiscard]] std::size_t caller_of(std::size_t index) const { return index / (load_.calls * load_.batch); }

  /// Makes the lap's calls, each given the index of its first key, and records the elapsed time for a key.
  void time(std::string_view what, const std::invocable<std::size_t> auto& call) const {
    const std::size_t batch = load_.batch;
    const double each = time_each(size() / batch, load_.callers, [&](std::size_t n) { call(n * batch); });
    record(what, each / static_cast<double>(batch));
  }

  /// Records nanoseconds that were measured in some other way.
  void record(std::string_view what, double value) const {
    const auto total = std::ranges::find(totals_, what, &Totals::value_type::first);
    (total != totals_.end() ? *total : totals_.emplace_back(what, 0)).second += value;
  }

 private:
  Load load_;
  std::vector<std::string> keys_;
  Totals& totals_;
};

/// A quick run makes a few calls of each kind, once: enough to check the answers and no more.
enum class Effort { quick, full };

class Race {
 public:
  using Entrant = std::function<void(const Lap&)>;

  Race(Effort effort, std::chrono::milliseconds turn) : quick_(effort == Effort::quick), turn_(turn) {}

  /// What `entrant` records is printed as "<title>: <what>".
  void add(std::string title, std::string_view contender, Load load, Entrant entrant) {
    if (quick_) load.calls = std::min<std::size_t>(load.calls, 2);
    entries_.push_back({std::move(title), std::string{contender}, load, std::move(entrant)});
  }

  void run(int rounds = 5) const {
    for (const Entry& entry : entries_) {
      // Opens connections and warms caches.
      Lap::Totals ignored;
      if (!quick_) entry.entrant(Lap{entry.load, ignored});
    }
    for (int round = 0; round < (quick_ ? 1 : rounds); ++round) {
      for (const Entry& entry : entries_) take_turn(entry);
    }
  }

 private:
  struct Entry {
    std::string title;
    std::string contender;
    Load load;
    Entrant entrant;
  };

  static constexpr int most_laps = 1000;

  void take_turn(const Entry& entry) const {
    const auto end = std::chrono::steady_clock::now() + turn_;
    Lap::Totals totals;
    int laps = 0;
    do {
      entry.entrant(Lap{entry.load, totals});
    } while (++laps < most_laps && !quick_ && std::chrono::steady_clock::now() < end);
    for (const auto& [what, total] : totals)
      sample(fmt::format("{}: {}", entry.title, what), entry.contender, total / laps);
  }

  bool quick_;
  std::chrono::milliseconds turn_;
  std::vector<Entry> entries_;
};

}  // namespace bench
