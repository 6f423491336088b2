#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#include <idem/core/hints.hpp>
#include <idem/core/spin_lock.hpp>
#include <idem/stores/memory/pages.hpp>
#include <idem/stores/memory/seats.hpp>

namespace idem::detail::memory {

/// A store's allocator: pages for small sizes, the heap for the rest. Each thread keeps to one stall, so that
/// it writes to memory that its own core has cached.
class Pool {
 public:
  /// Sizes are multiples of this.
  static constexpr std::size_t granule = 8;

  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for (const Stall& stall : stalls_) {
      for (const Slab::List& list : stall.lists) {
        if (list.first() != nullptr) pages_.give(static_cast<Page&>(*list.first()));
      }
    }
  }

  /// Gives `bytes` in place of `old`, if any, whose contents are not kept. If it throws, `old` is untouched.
  void* exchange(void* old, std::size_t old_bytes, std::size_t bytes) {
    if (bytes == old_bytes) return old;
    void* piece = nullptr;
    if (bytes > largest) {
      piece = ::operator new(bytes);
    } else {
      const std::size_t own = own_seat();
      std::unique_lock lock{stalls_[own].lock};
      if (list_of(own, bytes).first() == nullptr && lenders_of(bytes) != 0) [[unlikely]] {
        lock.unlock();
        piece = borrow(bytes);
        lock.lock();
      }
      if (piece == nullptr) piece = take(own, bytes);
      // A result usually replaces a claim of the same thread, and then one lock serves both.
      if (old != nullptr && old_bytes <= largest && Page::holding(old).stall == own)
        give(std::exchange(old, nullptr), old_bytes);
    }
    if (old != nullptr) free(old, old_bytes);
    return piece;
  }

  void free(void* piece, std::size_t bytes) noexcept {
    if (bytes > largest) return ::operator delete(piece);
    const std::lock_guard lock{stalls_[Page::holding(piece).stall].lock};
    give(piece, bytes);
  }

 private:
  using Page = Pages::Page;

  static constexpr std::size_t largest = 384;

  struct alignas(64) Stall {
    SpinLock lock;
    std::array<Slab::List, largest / granule + 1> lists;
  };

  Slab::List& list_of(std::size_t stall, std::size_t bytes) noexcept {
    return stalls_[stall].lists[bytes / granule];
  }

  /// A bit for each stall that may have such pieces to spare.
  std::atomic<std::uint32_t>& lenders_of(std::size_t bytes) noexcept { return lenders_[bytes / granule]; }

  /// Without this, the gaps that a thread leaves behind would serve no other.
  IDEM_APART void* borrow(std::size_t bytes) noexcept {
    while (const std::uint32_t lenders = lenders_of(bytes)) {
      const auto stall = static_cast<std::size_t>(std::countr_zero(lenders));
      const std::lock_guard lock{stalls_[stall].lock};
      if (list_of(stall, bytes).has_several()) return list_of(stall, bytes).take();
      lenders_of(bytes) &= ~(std::uint32_t{1} << stall);
    }
    return nullptr;
  }

  // These two need the stall's lock.

  void* take(std::size_t stall, std::size_t bytes) {
    Slab::List& list = list_of(stall, bytes);
    if (list.first() == nullptr) [[unlikely]]
      list.add(pages_.take(bytes, stall));
    return list.take();
  }

  void give(void* piece, std::size_t bytes) noexcept {
    Page& page = Page::holding(piece);
    Slab::List& list = list_of(page.stall, bytes);
    if (list.give(page, piece)) [[unlikely]]
      return pages_.give(page);
    const std::uint32_t bit = std::uint32_t{1} << page.stall;
    if (list.has_several() && (lenders_of(bytes) & bit) == 0) lenders_of(bytes) |= bit;
  }

  Pages pages_;
  std::array<Stall, seat_count> stalls_;
  std::array<std::atomic<std::uint32_t>, largest / granule + 1> lenders_{};
};

}  // namespace idem::detail::memory
