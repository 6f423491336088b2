#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <idem/core/hints.hpp>
#include <idem/core/spin_lock.hpp>
#include <idem/stores/memory/slab.hpp>

namespace idem::detail::memory {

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

}  // namespace idem::detail::memory
