#pragma once

// Gets operations to the node that serves them, and tries again while that is safe and there is time.

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include <idem/core/backoff.hpp>
#include <idem/stores/redis/router.hpp>

namespace idem::redis::detail {

inline void run_on(Router& router, Node& node, Operations operations, Deadline deadline) {
  for (Operation* operation : operations) {
    operation->failure.reset();
    operation->result = {};
  }
  node.run(operations, deadline);
  bool suspect = false;
  for (Operation* operation : operations) {
    if (!operation->failure) continue;
    std::optional<Redirect>& redirect = operation->redirect;
    if (redirect && redirect->to.host.empty()) redirect->to.host = node.endpoint().host;
    // A redirection counts for one try: its target has now failed, or has named another.
    if (redirect && redirect->to == node.endpoint()) redirect.reset();
    suspect = suspect || !redirect || !redirect->asking;
  }
  if (suspect) router.suspect(node);
}

/// One try of each operation, with one batch for each node.
inline void try_once(Router& router, Operations operations, Deadline deadline) {
  std::shared_ptr<const Routes> routes;
  try {
    routes = router.routes(deadline);
  } catch (const StoreError& error) {
    return fail_all(operations, Failure::unwritten(error));
  }
  const auto node_for = [&](const Operation& operation) {
    return operation.redirect ? router.node_at(operation.redirect->to) : routes->node_for(operation.key);
  };
  if (operations.size() == 1) return run_on(router, *node_for(*operations.front()), operations, deadline);
  std::vector<std::pair<std::shared_ptr<Node>, std::vector<Operation*>>> batches;
  for (Operation* operation : operations) {
    std::shared_ptr<Node> node = node_for(*operation);
    auto batch =
        std::find_if(batches.begin(), batches.end(), [&](const auto& known) { return known.first == node; });
    if (batch == batches.end()) batch = batches.emplace(batch, std::move(node), std::vector<Operation*>{});
    batch->second.push_back(operation);
  }
  for (const auto& [node, members] : batches) run_on(router, *node, members, deadline);
}

/// Leaves each operation with a result or a failure, by the deadline. Only an operation that surely wrote
/// nothing is tried again.
inline void dispatch(Router& router, Operations operations, Deadline deadline) {
  // A lost script or a redirection is cured by the next try, so the first few need no pause.
  constexpr int prompt_tries = 3;
  idem::detail::Backoff backoff{std::chrono::milliseconds{2}, std::chrono::milliseconds{100}};
  std::vector<Operation*> open;
  for (int tries = 1;; ++tries) {
    try_once(router, operations, deadline);
    if (tries == 1) {
      if (std::none_of(operations.begin(), operations.end(), std::mem_fn(&Operation::worth_retrying))) return;
      open.assign(operations.begin(), operations.end());
    }
    std::erase_if(open, [](const Operation* operation) { return !operation->worth_retrying(); });
    const Duration pause = tries < prompt_tries ? Duration::zero() : backoff.next();
    // A late try would have little time for its reply, and trade a certain failure for an uncertain one.
    if (open.empty() || deadline.left() - pause < deadline.timeout() / 4) return;
    std::this_thread::sleep_for(pause);
    operations = open;
  }
}

}  // namespace idem::redis::detail
