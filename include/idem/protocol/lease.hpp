#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include <idem/core/spin_lock.hpp>
#include <idem/protocol/renewal.hpp>

namespace idem::detail {

/// A holder's side of its lease. Most handlers end long before a renewal is due, so a lease starts as a
/// mere link in an Inbox, and allocates nothing unless a scheduler comes by and adopts it.
class Lease {
 public:
  /// Leases that no scheduler has looked at yet.
  class alignas(64) Inbox {
   public:
    /// Makes a Renewal of each lease that is here now, and appends it to `adopted`.
    void adopt(std::vector<std::shared_ptr<Renewal>>& adopted) {
      std::unique_lock lock{lock_};
      // One lease at a time, so that holders never wait behind a long list; counted, as they keep adding to
      // it.
      for (std::size_t left = size_; left > 0 && oldest_ != nullptr; --left) {
        Lease& lease = *oldest_;
        adopted.push_back(std::make_shared<Renewal>(*lease.channel_, *lease.terms_, lease.stop_source()));
        lease.renewal_ = adopted.back();
        unlink(lease);
        lock.unlock();
        lock.lock();
      }
    }

   private:
    friend Lease;

    void link(Lease& lease) noexcept {
      lease.older_ = newest_;
      (newest_ != nullptr ? newest_->newer_ : oldest_) = &lease;
      newest_ = &lease;
      ++size_;
    }
    void unlink(Lease& lease) noexcept {
      (lease.older_ != nullptr ? lease.older_->newer_ : oldest_) = lease.newer_;
      (lease.newer_ != nullptr ? lease.newer_->older_ : newest_) = lease.older_;
      --size_;
    }

    SpinLock lock_;
    Lease* oldest_ = nullptr;
    Lease* newest_ = nullptr;
    std::size_t size_ = 0;
  };

  Lease() = default;
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() = default;

  /// `channel`, `terms` and the bytes that it views must stay as they are until `end`.
  void start(Inbox& inbox, const std::shared_ptr<Channel>& channel, const LeaseTerms& terms) noexcept {
    inbox_ = &inbox;
    channel_ = &channel;
    terms_ = &terms;
    const std::lock_guard lock{inbox.lock_};
    inbox.link(*this);
  }

  /// Stops the renewals, and reports a loss that they have not got round to. Call it once after `start`.
  void end(const Reporter& report) noexcept {
    std::unique_lock lock{inbox_->lock_};
    if (!renewal_) [[likely]]
      return inbox_->unlink(*this);
    lock.unlock();
    renewal_->end();
    renewal_->report_loss(report);
  }

  /// After `end`: the newest version that a renewal saw, if there was one.
  [[nodiscard]] Version last_version() const noexcept { return renewal_ ? renewal_->version() : absent; }
  /// After `end`: true unless a renewal has already reported the loss.
  bool note_loss() noexcept { return !renewal_ || renewal_->note_loss(); }

  std::stop_token stop_token(Duration now) {
    std::unique_lock lock{inbox_->lock_};
    std::stop_source source = stop_source();
    const Duration confirmed = renewal_ ? renewal_->confirmed() : terms_->start;
    lock.unlock();
    // After a long pause the holder may get here before the scheduler does.
    if (now >= LeaseTerms::stop_at(confirmed, terms_->length)) source.request_stop();
    return source.get_token();
  }

 private:
  const std::stop_source& stop_source() {
    if (!stop_.stop_possible()) stop_ = std::stop_source{};
    return stop_;
  }

  Inbox* inbox_ = nullptr;
  const std::shared_ptr<Channel>* channel_ = nullptr;
  const LeaseTerms* terms_ = nullptr;
  // The inbox's lock guards the rest.
  Lease* older_ = nullptr;
  Lease* newer_ = nullptr;
  std::stop_source stop_{std::nostopstate};
  std::shared_ptr<Renewal> renewal_;
};

}  // namespace idem::detail
