#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#include <idem/core/hints.hpp>
#include <idem/core/spin_lock.hpp>
#include <idem/stores/memory/block.hpp>
#include <idem/stores/memory/slab.hpp>

namespace idem::detail::memory {

/// A store's supply of pages. They come from the system in chunks, and an unused chunk goes back.
class Pages {
 public:
  static constexpr std::size_t page_bytes = Block::alignment;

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
    while (newest_ != nullptr) delete std::exchange(newest_, newest_->older);
  }

  IDEM_APART Page& take(std::size_t piece, std::size_t stall) {
    std::unique_lock lock{lock_};
    if (chunks_.first() == nullptr) {
      const std::size_t bytes = held_ < 4 * Block::huge ? small_chunk_bytes : Block::huge;
      // Other shards must not spin while the system finds the memory.
      lock.unlock();
      auto* const chunk = new Chunk{bytes};
      lock.lock();
      chunk->older = newest_;
      if (newest_ != nullptr) newest_->newer = chunk;
      chunks_.add(*(newest_ = chunk));
      held_ += bytes;
    }
    Slab& chunk = *chunks_.first();
    return *new (chunks_.take()) Page{chunk, piece, stall};
  }

  IDEM_APART void give(Page& page) noexcept {
    auto& chunk = static_cast<Chunk&>(page.chunk);
    std::unique_lock lock{lock_};
    if (!chunks_.give(chunk, &page)) return;
    held_ -= chunk.bytes;
    (chunk.newer != nullptr ? chunk.newer->older : newest_) = chunk.older;
    if (chunk.older != nullptr) chunk.older->newer = chunk.newer;
    lock.unlock();
    delete &chunk;
  }

 private:
  static constexpr std::size_t small_chunk_bytes = 30 * page_bytes;

  struct Chunk : Block, Slab {
    explicit Chunk(std::size_t size) : Block(size), Slab(begin, size, page_bytes) {}

    Chunk* older = nullptr;
    Chunk* newer = nullptr;
  };

  SpinLock lock_;
  /// Those with a page to give.
  Slab::List chunks_;
  /// All of them, or a leak checker would miss the full ones: it does not look into huge blocks.
  Chunk* newest_ = nullptr;
  std::size_t held_ = 0;
};

}  // namespace idem::detail::memory
