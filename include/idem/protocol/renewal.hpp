#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <idem/protocol/event.hpp>
#include <idem/protocol/record.hpp>
#include <idem/store/erased_store.hpp>

namespace idem::detail {

/// The way from background threads to one policy's store and hook. The policy closes it as it goes.
class Channel {
 public:
  Channel(ErasedStore& store, const Reporter& report) noexcept : store_(store), report_(report) {}

  /// Runs `work(store, report)` unless the channel is closed.
  template <std::invocable<ErasedStore&, const Reporter&> Work>
  void use(const Work& work) {
    ++users_;
    const std::unique_ptr<std::atomic<int>, void (*)(std::atomic<int>*)> leave{&users_,
                                                                               [](auto* users) { --*users; }};
    if (!closed_) work(store_, report_);
  }

  void close() noexcept { closed_ = true; }
  [[nodiscard]] bool closed() const noexcept { return closed_; }
  [[nodiscard]] bool in_use() const noexcept { return users_ != 0; }

 private:
  ErasedStore& store_;
  const Reporter& report_;
  std::atomic<int> users_{0};
  std::atomic<bool> closed_{false};
};

/// What it takes to keep one claim alive.
struct LeaseTerms {
  /// The pending record again, unsealed, expecting the claim's version.
  Write write;
  Duration length{};
  /// The caller's clock just before the claim was sent, so that the lease ends here no later than in the
  /// store.
  Duration start{};

  /// A third leaves time for several tries.
  static constexpr Duration renew_at(Duration start, Duration length) noexcept {
    return plus(start, length / 3);
  }
  static constexpr Duration stop_at(Duration start, Duration length) noexcept {
    return plus(start, length / 4 * 3);
  }
};

/// A scheduler's own copy of a lease that has lasted long enough to need renewing. The holder may end at any
/// moment without waiting for it: a renewal is a conditional write, so it cannot undo a completion.
class Renewal {
 public:
  Renewal(std::shared_ptr<Channel> channel, const LeaseTerms& terms, std::stop_source stop)
      : channel_(std::move(channel)),
        key_(terms.write.key),
        record_(sealed(terms.write.value)),
        owner_(decode_body(terms.write.value).owner),
        ttl_(terms.write.ttl),
        length_(terms.length),
        stop_(std::move(stop)),
        version_(terms.write.expected),
        confirmed_(terms.start) {}

  [[nodiscard]] Channel& channel() const noexcept { return *channel_; }
  [[nodiscard]] Nonce owner() const noexcept { return owner_; }
  /// The newest version that is known to be the holder's.
  [[nodiscard]] Version version() const noexcept { return version_; }
  [[nodiscard]] Duration confirmed() const noexcept { return confirmed_; }
  [[nodiscard]] bool ended() const noexcept { return ended_ || channel_->closed(); }
  void end() noexcept { ended_ = true; }

  /// True for the first caller only, so that one loss makes one event.
  bool note_loss() noexcept { return !loss_noted_.exchange(true); }

  /// Asks the holder to stop. The event waits for `report_loss`: a slow hook must not hold up the watcher.
  void lose(const char* cause) noexcept {
    if (ended() || !note_loss()) return;
    unreported_loss_ = cause;
    stop_.request_stop();
  }

  void report_loss(const Reporter& report) noexcept {
    if (const char* const cause = unreported_loss_.exchange(nullptr))
      report(EventKind::lease_lost, key_, cause);
  }

  /// Asks the holder to stop if its lease is about to end. True if the caller should now send a renewal.
  bool check(Duration now) {
    const Duration confirmed = confirmed_;
    if (now >= LeaseTerms::stop_at(confirmed, length_)) lose("the lease could not be renewed in time");
    return now >= LeaseTerms::renew_at(confirmed, length_) && !in_flight_.exchange(true);
  }

  [[nodiscard]] Duration next_check(Duration now) const noexcept {
    const Duration due = LeaseTerms::renew_at(confirmed_, length_);
    return due > now ? due : plus(now, std::max(length_ / 12, Duration{1}));
  }

  /// Lets `check` ask again for a renewal that could not be sent.
  void postpone() noexcept { in_flight_ = false; }

  /// Renews a batch that shares one channel. `now` is the caller's clock before sending.
  static void send(std::span<const std::shared_ptr<Renewal>> batch, Duration now) noexcept {
    try {
      batch.front()->channel().use(
          [&](ErasedStore& store, const Reporter& report) { send(batch, now, store, report); });
    } catch (...) {  // NOLINT(bugprone-empty-catch): the next check tries again, or asks the holders to stop
    }
    for (const auto& renewal : batch) {
      // Outside `use`: a stop callback may drop the policy, which then waits for the channel to fall idle.
      if (renewal->superseded_) {
        renewal->lose("the record was taken over, forgotten or has expired");
        renewal->end();
        renewal->channel().use(
            [&](ErasedStore& /*store*/, const Reporter& report) { renewal->report_loss(report); });
      }
      renewal->postpone();
    }
  }

 private:
  static void send(std::span<const std::shared_ptr<Renewal>> batch, Duration now, ErasedStore& store,
                   const Reporter& report) {
    std::vector<Renewal*> live;
    std::vector<Write> writes;
    for (const auto& renewal : batch) {
      renewal->report_loss(report);
      if (renewal->ended()) continue;
      live.push_back(renewal.get());
      writes.push_back({renewal->key_, renewal->version_, renewal->record_, renewal->ttl_});
    }
    if (writes.empty()) return;
    std::vector<BatchResult> answers = store.put_many(writes);
    for (std::size_t i = 0; i < live.size(); ++i) {
      try {
        if (answers[i].error) std::rethrow_exception(answers[i].error);
        live[i]->accept(answers[i].result, now);
      } catch (const Error& error) {
        report(EventKind::store_error, live[i]->key_, error.what());
      }
    }
  }

  void accept(PutResult& answer, Duration sent) {
    if (answer) {
      version_ = answer.version;
      confirmed_ = sent;
      return;
    }
    if (const Seen seen = see(answer.current); seen.held_by(owner_)) {
      // The holder saved a step, or an unanswered renewal landed: what is there is what to renew from now on.
      version_ = seen.version;
      confirmed_ = std::max(confirmed_.load(), sent - seen.age);
      record_ = std::move(answer.current->value);
    } else {
      superseded_ = true;
    }
  }

  std::shared_ptr<Channel> channel_;
  std::string key_;
  /// These two are touched only by the thread that `check` told to send.
  std::string record_;
  bool superseded_ = false;
  Nonce owner_;
  Duration ttl_;
  Duration length_;
  std::stop_source stop_;
  std::atomic<Version> version_;
  std::atomic<Duration> confirmed_;
  std::atomic<bool> in_flight_{false};
  std::atomic<bool> loss_noted_{false};
  std::atomic<const char*> unreported_loss_{nullptr};
  std::atomic<bool> ended_{false};
};

}  // namespace idem::detail
