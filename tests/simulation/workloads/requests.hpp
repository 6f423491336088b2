#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <idem/policies/request_id_registry.hpp>

#include "workloads/guarded.hpp"

namespace idem::sim {

class Requests final : public Guarded<std::string> {
 public:
  explicit Requests(Stage stage) : Guarded(std::move(stage)) { add_keys(1 + dice_.below(3)); }

  void serve(Process& process) override {
    const RequestIdRegistry<> registry = open(process);
    repeat([&] { dice_.percent(15) ? run_batch(registry) : use(door(registry, any_subject())); });
  }

  void finish(Process& process) override {
    const RequestIdRegistry<> registry = open(process);
    for (Subject& subject : subjects_) complete(door(registry, subject));
  }

 private:
  [[nodiscard]] RequestIdRegistry<> open(Process& process) const {
    return {store(), stage_.scope, options<Options>(process)};
  }
  static Door<std::string> door(const RequestIdRegistry<>& registry, Subject& subject) {
    return {subject, registry, *subject.key, *subject.key};
  }

  void run_batch(const RequestIdRegistry<>& registry) {
    Calling calling{world_};
    std::vector<ClaimCall*> calls;
    std::vector<Request> requests;
    for (Subject& subject : subjects_) {
      calls.push_back(&subject.new_call<ClaimCall>(terms_, any_request()));
      calling.add(*calls.back(), "begin_many");
    }
    if (dice_.percent(30)) calls.push_back(calls.front());
    requests.reserve(calls.size());
    for (const ClaimCall* call : calls)
      requests.push_back({*call->subject.key, fingerprint_of(call->fingerprint)});

    auto begun = registry.begin_many<std::string>(requests);
    std::vector<std::size_t> claimed;
    for (std::size_t i = 0; i < begun.size(); ++i) {
      if (begun[i].claim) claimed.push_back(i);
      if (begun[i].outcome) check(*calls[i], *begun[i].outcome);
      if (begun[i].error) calls[i]->threw("an error for this request");
    }
    world_.reach<"batch: claimed in part">(!claimed.empty() && claimed.size() < subjects_.size());

    // A repeated key is claimed twice if its first claim lapses meanwhile, and one Call cannot be both.
    if (claimed.size() > 1 && calls[claimed.front()] == calls[claimed.back()]) {
      world_.task().host->dead = true;
      return;
    }
    std::vector<Completion<std::string>> completions;
    for (const std::size_t i : claimed) {
      Attempt& attempt = begun[i].claim->attempt();
      calls[i]->start();
      work(*calls[i], [&] { return attempt.stop_token(); });
      std::string value = conclude(*calls[i], attempt);
      completions.push_back({std::move(*begun[i].claim), std::move(value)});
    }
    const auto outcomes = registry.complete_many(std::move(completions));
    world_.reach<"batch: several completed at once">(outcomes.size() > 1);
    for (std::size_t n = 0; n < claimed.size(); ++n) check(*calls[claimed[n]], outcomes.at(n));
  }
};

}  // namespace idem::sim
