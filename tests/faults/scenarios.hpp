#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/proxy.hpp"
#include "trial.hpp"

namespace idem::test::faults {

/// One row of the table: a store, and what is done to it.
struct Scenario {
  std::string name;
  std::function<Totals()> run;
  /// A control: with a safeguard turned off, the harness must see effects repeat.
  bool must_repeat = false;
};

std::vector<Scenario> redis_scenarios();
std::vector<Scenario> sql_scenarios();

// Faults that apply to any store.

/// SIGKILL: on even turns between a handler's effect and its record, on odd ones wherever the worker is.
void kill_worker(Trial& trial, std::size_t turn);

/// Keeps a frozen server frozen until the callers' deadlines are long past.
void outlast_deadlines(Trial& trial);

Totals pause_workers(Site site, Mode mode);
/// The site's URL must lead through `proxy`.
Totals cut_connections(Site site, Mode mode, Proxy& proxy);
Totals skew_clocks(Site site, Mode mode);

}  // namespace idem::test::faults
