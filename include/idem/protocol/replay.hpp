#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <idem/core/fingerprint.hpp>
#include <idem/protocol/decide.hpp>
#include <idem/protocol/ledger.hpp>
#include <idem/protocol/outcome.hpp>

namespace idem::detail {

/// A recorded result on its way to a duplicate, once there is one.
class Replay {
 public:
  explicit operator bool() const noexcept { return result_.has_value(); }

  /// For a record that `decide` says to replay.
  void take(const Record& record) {
    result_.emplace(record.result.data(), record.result.size());
    attempt_ = record.attempt;
  }

  /// Takes the key's result, if that is what a bid would get, at less cost than a bid. For a store that is
  /// `in_place`.
  IDEM_FLATTEN void look_for(const Ledger& ledger, const SplitKey& key, const Fingerprint& fingerprint) {
    ledger.look(key, [this, &fingerprint](const Seen& seen) {
      if (decide(seen, {fingerprint.bytes()}) == Status::replayed) take(seen.record);
    });
  }

  /// Call it once.
  template <Result T, StoredForm K>
  IDEM_INLINE Outcome<T> deliver(const Ledger& ledger, const K& key) {
    Outcome<T> outcome = ledger.reporting(
        key, [&] { return Outcome<T>{{Status::replayed, true, attempt_}, value<ValueOf<T>>()}; });
    ledger.report()(EventKind::replayed, key);
    return outcome;
  }

 private:
  template <Codable T>
  decltype(auto) value() {
    if constexpr (std::same_as<T, std::string>) {
      return std::move(*result_);
    } else {
      return decode_value<T>(*result_);
    }
  }

  std::optional<std::string> result_;
  std::uint64_t attempt_ = 0;
};

}  // namespace idem::detail
