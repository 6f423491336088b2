#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <utility>

#include <idem/consumer/disposition.hpp>
#include <idem/consumer/message.hpp>
#include <idem/core/backoff.hpp>
#include <idem/protocol/attempt.hpp>
#include <idem/protocol/inspect.hpp>

namespace idem::detail {

/// The pause after the attempt with this number.
inline Duration pause_after(std::uint64_t attempt, const ConsumerOptions& options) {
  constexpr std::uint64_t most_doublings = 64;
  Backoff backoff{options.first_pause, options.max_pause};
  for (std::uint64_t n = 1; n < std::min(attempt, most_doublings); ++n) backoff.next();
  return backoff.next();
}

inline Disposition store_failure(std::string cause, const ConsumerOptions& options) {
  return Disposition{Reason::store_failed, std::move(cause), pause_after(1, options)};
}

/// One message's passage through a guarded call, and what to tell the broker of it.
class Delivery {
 public:
  Delivery(const Ledger& ledger, const ConsumerOptions& options, const Message& message)
      : ledger_(&ledger), options_(&options) {
    try {
      key_.emplace(message.key());
    } catch (const InvalidArgument& error) {
      trouble_.emplace(Reason::unusable_id, error.what());
    }
  }

  /// None if the id is unusable.
  [[nodiscard]] const std::optional<Key>& key() const noexcept { return key_; }

  /// The answer if there is no key.
  Disposition unusable() const { return *trouble_; }

  /// The body of the guarded call. It throws only to leave the key in doubt.
  template <std::invocable<Attempt&> H>
  void attempt(Attempt& attempt, const H& handler) {
    trouble_.reset();
    bool bad = false;
    try {
      if (attempt.number() <= options_->max_attempts) {
        handler(attempt);
      } else {
        // Turning it away writes a failure too, which should still tell an operator the real cause.
        const auto record = inspect(*ledger_, *key_);
        attempt.fail(record ? record->last_error : "");
      }
    } catch (const BadMessage& error) {
      if (means_doubt(std::current_exception(), OnException::failed)) throw_doubt(attempt, error.what());
      bad = true;
      attempt.fail(error.what());
    } catch (...) {
      const std::exception_ptr error = std::current_exception();
      if (!error) throw;  // The thread is being cancelled.
      if (means_doubt(error, ledger_->settings().on_exception)) throw_doubt(attempt, message_of(error));
      attempt.fail(message_of(error));
    }
    if (!attempt.failure()) return;
    const std::string why{*attempt.failure()};
    trouble_ = bad ? Disposition{Reason::bad_message, why} : failed(attempt, why);
  }

  /// Reads what `guarded_call()` gives or throws. With an unusable id, it is not called.
  template <std::invocable Call>
  Disposition settle(const Call& guarded_call) const {
    if (!key_) return unusable();
    try {
      return read(guarded_call());
    } catch (const HandlerInDoubt&) {
      return *trouble_;
    } catch (const UnreadableRecord& error) {
      return Disposition{Reason::unreadable_record, error.what()};
    } catch (const StoreError& error) {
      return store_failure(error.what(), *options_);
    } catch (const OutcomeUnknown& error) {
      // A commit went unanswered. The record is part of it, so the redelivery will find out.
      return store_failure(error.what(), *options_);
    }
  }

 private:
  /// Tells the handler's doubt from the store's.
  class HandlerInDoubt : public OutcomeUnknown {
   public:
    using OutcomeUnknown::OutcomeUnknown;
  };

  [[noreturn]] void throw_doubt(const Attempt& attempt, const std::string& why) {
    const bool reruns = ledger_->settings().on_doubt == OnDoubt::rerun;
    trouble_ = reruns ? failed(attempt, why) : Disposition{Reason::in_doubt, why};
    throw HandlerInDoubt{why};
  }

  Disposition failed(const Attempt& attempt, const std::string& why) const {
    if (attempt.number() >= options_->max_attempts) return Disposition{Reason::too_many_attempts, why};
    return Disposition{Reason::failed, why, pause_after(attempt.number(), *options_)};
  }

  Disposition read(const Outcome<void>& outcome) const {
    switch (outcome.status()) {
      case Status::executed:
        return trouble_.value_or(Disposition{outcome.recorded() ? Reason::executed : Reason::not_recorded});
      case Status::replayed:
      case Status::not_replayable:
        return Disposition{Reason::duplicate};
      case Status::in_progress:
        return Disposition{Reason::in_progress, {}, pause_after(1, *options_)};
      case Status::in_doubt:
        // Sent round again and again, it would outlast its record, and then run a second time.
        return Disposition{Reason::in_doubt};
      case Status::mismatch:
      case Status::rejected:
        break;
    }
    return Disposition{Reason::mismatch};
  }

  const Ledger* ledger_;
  const ConsumerOptions* options_;
  std::optional<Key> key_;
  /// Why the message did not take effect here, where an Outcome cannot say.
  std::optional<Disposition> trouble_;
};

}  // namespace idem::detail
