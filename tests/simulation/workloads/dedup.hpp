#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <idem/policies/dedup_key.hpp>

#include "workloads/guarded.hpp"

namespace idem::sim {

class Dedup final : public Guarded<void> {
 public:
  explicit Dedup(Stage stage) : Guarded(std::move(stage)) { add_keys(1 + dice_.below(3)); }

  void serve(Process& process) override {
    const DedupKey<> table = open(process);
    repeat([&] {
      Subject& subject = any_subject();
      const std::size_t choice = dice_.below(100);
      if (choice < 30) return insert(table, subject);
      if (choice < 45) return insert_many(table);
      if (choice < 65) return erase(table, subject);
      if (choice < 70) return contains(table, subject);
      use({subject, table, *subject.key, *subject.key});
    });
  }

  void finish(Process& process) override {
    const DedupKey<> table = open(process);
    for (Subject& subject : subjects_) complete({subject, table, *subject.key, *subject.key});
  }

 private:
  [[nodiscard]] DedupKey<> open(Process& process) const {
    return {store(), stage_.scope, options<DedupOptions>(process)};
  }

  static bool taken(const Facts& facts) {
    return facts.phase != Phase::absent && facts.phase != Phase::failed;
  }

  EditCall& insertion(Subject& subject) const {
    return subject.new_call<EditCall>("P1", [retention = terms_.retention](const Facts& facts) {
      return taken(facts) ? std::nullopt
                          : std::optional{Facts{Phase::done, retention, {}, facts.fingerprint}};
    });
  }

  void insert(const DedupKey<>& table, Subject& subject) {
    const auto first = insertion(subject).make("insert", [&] { return table.insert(*subject.key); });
    world_.reach<"dedup: first">(first == true);
    world_.reach<"dedup: duplicate">(first == false);
  }

  void insert_many(const DedupKey<>& table) {
    Calling calling{world_};
    std::vector<EditCall*> calls;
    std::vector<Key> keys;
    for (Subject& subject : subjects_) {
      calls.push_back(&insertion(subject));
      calling.add(*calls.back(), "insert_many");
      keys.push_back(*subject.key);
    }
    keys.push_back(*subjects_.front().key);
    try {
      const std::vector<bool> first = table.insert_many(keys);
      for (std::size_t i = 0; i < calls.size(); ++i) calls[i]->answered(first.at(i));
      world_.require(!first.back(), "P1", "a key that is twice in a batch was first twice");
    } catch (const PartialInsert& partial) {
      world_.reach<"batch: inserted in part">();
      for (std::size_t i = 0; i < calls.size(); ++i) {
        const Insertion result = partial.results().at(i);
        if (result == Insertion::inserted || result == Insertion::duplicate) {
          calls[i]->answered(result == Insertion::inserted);
        } else {
          calls[i]->threw(partial.what(), result == Insertion::unknown);
        }
      }
    } catch (const Error& error) {
      for (EditCall* call : calls) call->threw(error.what(), false);
    }
  }

  void erase(const DedupKey<>& table, Subject& subject) {
    auto& call = subject.new_call<EditCall>("P4", [](const Facts& facts) {
      return facts.phase == Phase::done || facts.phase == Phase::done_without_result ? std::optional{Facts{}}
                                                                                     : std::nullopt;
    });
    call.make("erase", [&] {
      try {
        return table.erase(*subject.key);
      } catch (const KeyBusy&) {
        world_.reach<"dedup: erase refused an unfinished key">();
        return false;
      }
    });
  }

  static void contains(const DedupKey<>& table, Subject& subject) {
    check_read(subject, "contains", "P1", [&] {
      return [found = table.contains(*subject.key)](const Facts& facts) { return taken(facts) == found; };
    });
  }
};

}  // namespace idem::sim
