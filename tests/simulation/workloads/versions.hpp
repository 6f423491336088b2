#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <idem/policies/versioned_update.hpp>

#include "workloads/workload.hpp"

namespace idem::sim {

/// Updates append to the value, so one that is lost or applied twice shows in every later read.
class Versions final : public Workload {
 public:
  explicit Versions(Stage stage) : Workload(std::move(stage)) { add_keys(1); }

  void serve(Process& process) override {
    const Values values = open(process);
    repeat([&] {
      const std::size_t choice = dice_.below(100);
      if (choice < 10 || (subject().facts().phase == Phase::absent && choice < 80)) return create(values);
      if (choice < 60) return static_cast<void>(update(values));
      if (dice_.percent(70)) read(values);
      if (choice < 85) return update_if(values);
      erase(values, choice < 92);
    });
  }

  void finish(Process& process) override {
    const Values values = open(process);
    read(values);
    create(values);
    require_progress(update(values) || subject().facts().phase == Phase::absent);
    read(values);
  }

 private:
  using Values = VersionedUpdate<std::string>;

  [[nodiscard]] Values open(Process& process) const {
    return {store(),
            stage_.scope,
            of<std::string>,
            {.retention = retention_, .deadline = 300ms, .scheduler = &process}};
  }
  Subject& subject() { return subjects_.front(); }
  const Key& key() { return *subject().key; }

  /// Checks a call that stores `value`, or erases if there is none, provided that the key is as `wanted`.
  bool change(std::string_view what, const std::function<bool(const Facts&)>& wanted,
              const std::function<std::optional<std::string>(const Facts&)>& value,
              const std::function<UpdateResult()>& invoke) {
    auto& call = subject().new_call<EditCall>(
        "P9", [wanted, value, retention = retention_](const Facts& facts) -> std::optional<Facts> {
          if (!wanted(facts)) return std::nullopt;
          const std::optional<std::string> next = value(facts);
          return next ? Facts{Phase::done, retention, *next} : Facts{};
        });
    return call.make(what, [&] {
      const UpdateResult result = invoke();
      world_.reach<"version: conflict">(result.status() == UpdateStatus::conflict);
      world_.reach<"version: missing">(result.status() == UpdateStatus::missing);
      if (result) {
        world_.require(result.version() == absent || result.version() == call.version, "P9",
                       "a write reports a version that is not its own");
      } else {
        world_.require(call.saw(result.status() == UpdateStatus::missing ? Phase::absent : Phase::done), "P9",
                       "a write was refused for the wrong reason");
      }
      return static_cast<bool>(result);
    }) == true;
  }

  static bool exists(const Facts& facts) { return facts.phase == Phase::done; }
  static auto at(Version version) {
    return [version](const Facts& facts) { return exists(facts) && facts.version == version; };
  }
  static auto always(std::optional<std::string> value) {
    return [value = std::move(value)](const Facts&) { return value; };
  }

  void create(const Values& values) {
    const std::string value = new_value();
    change("create", std::not_fn(exists), always(value), [&] { return values.create(key(), value); });
  }

  void update_if(const Values& values) {
    const std::string value = new_value();
    const Version version = last_read_;
    change("update_if", at(version), always(value), [&] { return values.update_if(key(), version, value); });
  }

  void erase(const Values& values, bool only_if_unchanged) {
    const Version version = last_read_;
    if (only_if_unchanged) {
      change("erase_if", at(version), always(std::nullopt), [&] { return values.erase_if(key(), version); });
    } else {
      change("erase", exists, always(std::nullopt), [&] { return values.erase(key()); });
    }
  }

  bool update(const Values& values) {
    const std::string suffix = new_value();
    // A delayed write can land after this function has returned.
    const auto given = std::make_shared<std::string>();
    const auto append = [&](const std::string& value) {
      world_.reach<"version: the function ran again after a conflict">(!given->empty());
      *given = value;
      return value + suffix;
    };
    return change(
        "update", [given](const Facts& facts) { return exists(facts) && facts.value == *given; },
        [suffix](const Facts& facts) { return facts.value + suffix; },
        [&] { return values.update(key(), append); });
  }

  void read(const Values& values) {
    check_read(subject(), "read", "P9", [&] {
      auto found = values.read(key());
      if (found) last_read_ = found->version;
      return [found = std::move(found)](const Facts& facts) {
        return found ? at(found->version)(facts) && facts.value == found->value : !exists(facts);
      };
    });
  }

  Duration retention_ = any_retention();
  Version last_read_;
};

}  // namespace idem::sim
