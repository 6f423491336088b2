#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "workloads/codes.hpp"
#include "workloads/dedup.hpp"
#include "workloads/locks.hpp"
#include "workloads/requests.hpp"
#include "workloads/tokens.hpp"
#include "workloads/transactions.hpp"
#include "workloads/versions.hpp"

namespace idem::sim {

/// A few processes at work on a few keys while faults strike; then calm, in which all work must finish.
class History {
 public:
  History(std::uint64_t seed, bool tracing) : world_(seed, tracing) {
    const Kind first = any_kind();
    add_workload(first, "s");
    if (dice_.percent(15)) {
      const Kind second = any_kind();
      // Two policies may share a scope. One policy's scopes differ only in what an encoding might lose.
      add_workload(second, stored_as(second) == stored_as(first) ? "s:a" : "s");
    }
    for (std::size_t processes = 2 + dice_.below(2); processes > 0; --processes) {
      Process& process = processes_.emplace_back(world_);
      start_thread(process, "1");
      if (dice_.percent(30)) start_thread(process, "2");
    }
    world_.run();
    if (world_.violation()) return;

    faults_.stop();
    world_.note("the faults stop");
    Process& survivor = processes_.emplace_back(world_);
    world_.spawn(survivor.host(), "last", [&] {
      world_.sleep(6s);
      for (const auto& workload : workloads_) workload->finish(survivor);
    });
    world_.run();
  }

  [[nodiscard]] const std::optional<Violation>& violation() const noexcept { return world_.violation(); }
  [[nodiscard]] const std::string& trace() const noexcept { return world_.trace(); }

 private:
  enum class Kind { requests, transactions, dedup, tokens, codes, versions, locks };

  static Kind stored_as(Kind kind) { return kind == Kind::transactions ? Kind::requests : kind; }
  Kind any_kind() {
    using enum Kind;
    return dice_.one_of({requests, requests, requests, transactions, dedup, tokens, codes, versions, locks});
  }

  void add_workload(Kind kind, const std::string& scope) {
    const auto make = [&]() -> std::unique_ptr<Workload> {
      const Stage stage{world_, faults_, {world_, faults_, server_}, scope};
      switch (kind) {
        case Kind::requests:
          return std::make_unique<Requests>(stage);
        case Kind::transactions:
          return std::make_unique<Transactions>(stage);
        case Kind::dedup:
          return std::make_unique<Dedup>(stage);
        case Kind::tokens:
          return std::make_unique<Tokens>(stage);
        case Kind::codes:
          return std::make_unique<Codes>(stage);
        case Kind::versions:
          return std::make_unique<Versions>(stage);
        default:
          return std::make_unique<Locks>(stage);
      }
    };
    workloads_.push_back(make());
  }

  void start_thread(Process& process, std::string_view name) {
    Workload& workload = *workloads_[dice_.below(workloads_.size())];
    world_.spawn(process.host(), name, [&] { workload.serve(process); });
  }

  World world_;
  Dice& dice_ = world_.dice;
  Faults faults_{world_};
  Server server_{world_, faults_.has_network()};
  std::deque<Process> processes_;
  std::vector<std::unique_ptr<Workload>> workloads_;
};

/// The seed's history in words, ending with the promise that it breaks, if any.
inline std::string narrate(std::uint64_t seed) {
  const History history{seed, true};
  const auto& violation = history.violation();
  return fmt::format("{}seed {}: {}\n", history.trace(), seed,
                     violation ? fmt::format("{} is broken: {}", violation->promise, violation->what)
                               : "every promise is kept");
}

}  // namespace idem::sim
