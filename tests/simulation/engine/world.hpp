#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <idem/core/nonce.hpp>

#include "engine/dice.hpp"
#include "engine/fiber.hpp"
#include "engine/situations.hpp"

namespace idem::sim {

using namespace std::chrono_literals;

class Call;

/// What has happened to one process.
struct Host {
  std::string name;
  /// The threads of a dead process run on to free their memory, but nothing that they do is seen.
  bool dead = false;
  Duration paused_until = Duration::min();
  /// The end of the last fault that could have kept it from renewing a lease.
  Duration troubled_until = Duration::min();
};

/// A thread of a process, or a message that is on its way.
struct Task {
  std::string name;
  Host* host;
  Fiber* fiber;
  Duration wake;
  detail::ThreadState state;
  /// It stands for a request that has left its process, which no crash or pause can stop any more.
  bool in_network = false;
  /// The calls that it is making, innermost last.
  std::vector<Call*> calls{};
};

struct Violation {
  std::string_view promise;
  std::string what;
};

/// One history's time, chance and threads. Nothing in it depends on anything but the seed.
class World {
 public:
  World(std::uint64_t seed, bool tracing) : dice(seed), tracing_(tracing) {}

  [[nodiscard]] Duration now() const noexcept { return now_; }
  [[nodiscard]] Duration store_clock() const noexcept { return 500'000h + now_ + store_skew_; }
  [[nodiscard]] bool clock_jumped_since(Duration time) const noexcept { return last_jump_ >= time; }
  void skew_store_clock(Duration skew) noexcept {
    store_skew_ = skew;
    last_jump_ = now_;
  }

  Host& add_host() {
    return hosts_.emplace_back(Host{std::string(1, static_cast<char>('A' + hosts_.size()))});
  }
  [[nodiscard]] Task& task() const noexcept { return *current_; }

  Task& spawn(Host& host, std::string_view role, std::function<void()> job) {
    const detail::ThreadState state{{dice.next() | 1, dice.next() << 1}, detail::fork_generation()};
    Task& task = tasks_.emplace_back(Task{tracing_ ? fmt::format("{}.{}", host.name, role) : std::string{},
                                          &host, &Fiber::start(std::move(job)), now_, state});
    live_.push_back(&task);
    return task;
  }

  void sleep(Duration span) {
    current_->wake = now_ + span;
    current_->fiber->suspend();
  }

  /// Runs the tasks until none is left.
  void run() {
    while (!live_.empty()) {
      const auto next = std::ranges::min_element(live_, {}, due);
      current_ = *next;
      now_ = std::max(now_, due(current_));
      if (++turns_ == most_turns) violate("progress", "the history does not end");
      std::swap(detail::thread_state, current_->state);
      const bool unfinished = current_->fiber->resume();
      std::swap(detail::thread_state, current_->state);
      if (!unfinished) std::erase(live_, current_);
    }
    current_ = nullptr;
  }

  /// False while a thread of a dead process runs.
  [[nodiscard]] bool observed() const noexcept {
    return current_ == nullptr || current_->in_network || !current_->host->dead;
  }

  /// Counts a situation that the histories must reach, if it `holds`.
  template <SituationName Name>
  void reach(bool holds = true) {
    if (!holds || !observed()) return;
    count_of<Name>.fetch_add(1, std::memory_order_relaxed);
    note("({})", std::string_view{Name.text.data()});
  }

  [[nodiscard]] bool tracing() const noexcept { return tracing_; }
  template <class... Args>
  void note(fmt::string_view format, const Args&... args) {
    if (tracing_) add_to_trace(fmt::vformat(format, fmt::make_format_args(args...)));
  }

  void require(bool holds, std::string_view promise, std::string_view otherwise) {
    if (!holds && observed()) violate(promise, otherwise);
  }

  [[nodiscard]] const std::optional<Violation>& violation() const noexcept { return violation_; }
  [[nodiscard]] const std::string& trace() const noexcept { return trace_; }

  Dice dice;

 private:
  static constexpr int most_turns = 100'000;

  static Duration due(const Task* task) noexcept {
    return task->in_network ? task->wake : std::max(task->wake, task->host->paused_until);
  }

  void add_to_trace(std::string_view line) {
    if (violation_ || !observed()) return;
    trace_ += fmt::format("{:9.3f}s  {:<9} {}\n", std::chrono::duration<double>{now_}.count(),
                          current_ != nullptr ? current_->name : "", line);
  }

  /// Keeps the first violation, and ends the history by killing every process.
  void violate(std::string_view promise, std::string_view what) {
    if (!violation_) violation_ = {promise, std::string{what}};
    for (Host& host : hosts_) host.dead = true;
  }

  bool tracing_;
  Duration now_{};
  Duration store_skew_{};
  Duration last_jump_ = Duration::min();
  int turns_ = 0;
  std::deque<Host> hosts_;
  std::deque<Task> tasks_;
  std::vector<Task*> live_;
  Task* current_ = nullptr;
  std::optional<Violation> violation_;
  std::string trace_;
};

}  // namespace idem::sim
