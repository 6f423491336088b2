#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <idem/core/hints.hpp>
#include <idem/core/spin_lock.hpp>

namespace idem::detail::memory {

/// A block of memory that is handed out in pieces of one size.
class Slab {
 public:
  Slab(std::byte* begin, std::size_t bytes, std::size_t piece) noexcept
      : fresh_(begin),
        piece_(static_cast<std::uint32_t>(piece)),
        capacity_(static_cast<std::uint32_t>(bytes / piece)) {}

  /// The slabs that have a piece to give.
  class List {
   public:
    [[nodiscard]] Slab* first() const noexcept { return first_; }

    [[nodiscard]] bool has_several() const noexcept { return first_ != nullptr && first_->next_ != nullptr; }

    void add(Slab& slab) noexcept {
      slab.previous_ = nullptr;
      slab.next_ = first_;
      if (first_ != nullptr) first_->previous_ = &slab;
      first_ = &slab;
    }
    void remove(Slab& slab) noexcept {
      (slab.previous_ != nullptr ? slab.previous_->next_ : first_) = slab.next_;
      if (slab.next_ != nullptr) slab.next_->previous_ = slab.previous_;
    }

    /// A piece of the first slab.
    void* take() noexcept {
      Slab& slab = *first_;
      if (++slab.taken_ == slab.capacity_) remove(slab);
      if (slab.returned_ != nullptr) return std::exchange(slab.returned_, slab.returned_->next);
      return std::exchange(slab.fresh_, slab.fresh_ + slab.piece_);
    }

    /// True if the slab is now unused and off the list. The last one stays, or a lone record would churn it.
    bool give(Slab& slab, void* piece) noexcept {
      slab.returned_ = new (piece) Returned{slab.returned_};
      if (slab.taken_-- == slab.capacity_) add(slab);
      if (slab.taken_ != 0 || !has_several()) return false;
      remove(slab);
      return true;
    }

   private:
    Slab* first_ = nullptr;
  };

 private:
  struct Returned {
    Returned* next;
  };

  Returned* returned_ = nullptr;
  std::byte* fresh_;
  std::uint32_t piece_;
  std::uint32_t capacity_;
  std::uint32_t taken_ = 0;
  Slab* previous_ = nullptr;
  Slab* next_ = nullptr;
};

/// A store's supply of pages. They come from the heap in chunks, and an unused chunk goes back.
class Pages {
 public:
  static constexpr std::size_t page_bytes = 4096;

  /// The start of each page; its pieces follow, from the start of a cache line.
  struct alignas(64) Page : Slab {
    Page(Slab& from, std::size_t piece, std::size_t user) noexcept
        : Slab(reinterpret_cast<std::byte*>(this + 1), page_bytes - sizeof(Page), piece),
          chunk(from),
          stall(user) {}

    static Page& holding(void* piece) noexcept {
      return *reinterpret_cast<Page*>(static_cast<std::byte*>(piece) -
                                      reinterpret_cast<std::uintptr_t>(piece) % page_bytes);
    }

    Slab& chunk;
    /// Which of the Pool's stalls hands it out.
    std::size_t stall;
  };

  Pages() = default;
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
    while (chunks_.first() != nullptr) {
      const std::unique_ptr<Chunk> chunk{static_cast<Chunk*>(chunks_.first())};
      chunks_.remove(*chunk);
    }
  }

  IDEM_APART Page& take(std::size_t piece, std::size_t stall) {
    std::unique_lock lock{lock_};
    if (chunks_.first() == nullptr) {
      const std::size_t bytes = held_ < 8 * large_chunk_bytes ? small_chunk_bytes : large_chunk_bytes;
      // Other shards must not spin while the system finds the memory.
      lock.unlock();
      auto* const chunk = new Chunk{bytes};
      lock.lock();
      chunks_.add(*chunk);
      held_ += bytes;
    }
    Slab& chunk = *chunks_.first();
    return *new (chunks_.take()) Page{chunk, piece, stall};
  }

  IDEM_APART void give(Page& page) noexcept {
    auto& chunk = static_cast<Chunk&>(page.chunk);
    const std::lock_guard lock{lock_};
    if (!chunks_.give(chunk, &page)) return;
    held_ -= chunk.bytes;
    delete &chunk;
  }

 private:
  static constexpr std::size_t small_chunk_bytes = 30 * page_bytes;
  static constexpr std::size_t large_chunk_bytes = 256 * page_bytes;
  static constexpr std::align_val_t alignment{page_bytes};

  struct Block {
    explicit Block(std::size_t size)
        : bytes(size), begin(static_cast<std::byte*>(::operator new(size, alignment))) {}
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() { ::operator delete(begin, alignment); }

    std::size_t bytes;
    std::byte* begin;
  };

  struct Chunk : Block, Slab {
    explicit Chunk(std::size_t size) : Block(size), Slab(begin, size, page_bytes) {
#ifdef MADV_POPULATE_WRITE
      // One call costs less than a fault on each page.
      if (size == large_chunk_bytes) madvise(begin, size, MADV_POPULATE_WRITE);
#endif
    }
  };

  SpinLock lock_;
  Slab::List chunks_;
  std::size_t held_ = 0;
};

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
      const std::size_t own = own_stall();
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
  static constexpr std::size_t stall_count = 32;

  struct alignas(64) Stall {
    SpinLock lock;
    std::array<Slab::List, largest / granule + 1> lists;
  };

  static std::size_t own_stall() noexcept {
    static std::atomic<std::size_t> threads{0};
    thread_local std::size_t number = 0;
    if (number == 0) [[unlikely]]
      number = threads.fetch_add(1, std::memory_order_relaxed) + 1;
    return number % stall_count;
  }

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
  std::array<Stall, stall_count> stalls_;
  std::array<std::atomic<std::uint32_t>, largest / granule + 1> lenders_{};
};

}  // namespace idem::detail::memory
