#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "board.hpp"
#include "support/process.hpp"

namespace idem::test::faults {

/// Runs SQL on the application's database, and gives the values that it selects, apart.
using Query = std::function<std::string(const std::string& sql)>;

/// Where a trial takes place.
struct Site {
  std::string url;
  /// Empty for a store without transactions.
  Query query{};
};

/// What a trial is to do.
struct Plan {
  Mode mode = Mode::run;
  /// At least this many; the traffic goes on for as long as the faults do.
  std::int64_t requests = 400;
  std::chrono::seconds lease{1};
  bool reckless = false;
  /// Further environment variables of each worker.
  std::array<std::vector<std::string>, worker_count> environments{};
};

struct Totals {
  std::int64_t faults = 0;
  std::int64_t requests = 0;
  std::int64_t calls = 0;
  std::int64_t errors = 0;
  std::int64_t in_doubt = 0;
  std::int64_t repeated_effects = 0;
  std::int64_t broken_promises = 0;
  std::int64_t slowest_store_call_ms = 0;
  /// What the workers and the audit had to say.
  std::string log{};
};

/// Four worker processes that send duplicates to one store, while the caller breaks things.
class Trial {
 public:
  Trial(Site site, Plan plan);

  /// Spreads `times` calls of `fault` over the traffic. After each, every worker must get answers again.
  void strike(int times, const std::function<void(std::size_t turn)>& fault);

  /// Ends the traffic, sends every request once more from new processes, and counts the effects.
  Totals finish();

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] Board& board() { return *board_; }
  [[nodiscard]] Process& worker(std::size_t index) { return *workers_.at(index); }

  /// Kills a worker with SIGKILL and starts another.
  void replace_worker(std::size_t index);
  /// Workers that start from now on go there.
  void move_to(std::string url) { site_.url = std::move(url); }
  /// For a fault that stops a worker's threads in the middle of a call.
  void excuse_slow_calls() { slow_calls_excused_ = true; }

  /// Stops the worker's next handler between its effect and its record, and gives its request.
  std::int64_t trap_handler(std::size_t index);
  void free_handler() { board_->trapped = Board::nobody; }

  /// Returns once the worker has had some more answers.
  void await_answers(std::size_t index);
  /// Throws if `holds` does not come true, or a worker dies meanwhile.
  void await(const std::string& what, const std::function<bool()>& holds);

 private:
  [[nodiscard]] std::int64_t requests_begun() const { return board_->next_ticket / copies; }
  [[nodiscard]] std::string log() const;
  void await_exits();
  void create_accounts() const;
  void audit_accounts(Totals& totals);

  Site site_;
  Plan plan_;
  TempFolder folder_;
  std::shared_ptr<Board> board_ = map_board(folder_ / "board");
  std::array<std::unique_ptr<Process>, worker_count> workers_;
  std::int64_t faults_ = 0;
  bool slow_calls_excused_ = false;
};

}  // namespace idem::test::faults
