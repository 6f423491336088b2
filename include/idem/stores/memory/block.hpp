#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace idem::detail::memory {

/// Owns aligned memory. On Linux, a `huge` block asks to be one huge page: among millions of records, looking
/// up an ordinary page takes nearly as long as fetching the record from it.
struct Block {
  static constexpr std::size_t alignment = 4096;
  static constexpr std::size_t huge = std::size_t{2} << 20;

  explicit Block(std::size_t size)
      : bytes(size), begin(static_cast<std::byte*>(size == huge ? take_huge() : take(size))) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { bytes == huge ? give_huge(begin) : give(begin); }

  std::size_t bytes;
  std::byte* begin;

 private:
  static void* take(std::size_t size) { return ::operator new(size, std::align_val_t{alignment}); }
  static void give(void* start) noexcept { ::operator delete(start, std::align_val_t{alignment}); }

#ifdef __linux__
  static void* take_huge() {
    void* const mapped = mmap(nullptr, 2 * huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc{};
    // The higher of two choices, so that it joins the last block: a process may have only so many mappings.
    const std::size_t above = reinterpret_cast<std::uintptr_t>(mapped) % huge;
    std::byte* const start = static_cast<std::byte*>(mapped) + (huge - above);
    munmap(mapped, huge - above);
    if (above != 0) munmap(start + huge, above);
    madvise(start, huge, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
    // Where it gets ordinary pages after all, one call costs less than a fault on each.
    madvise(start, huge, MADV_POPULATE_WRITE);
#endif
    return start;
  }
  static void give_huge(void* start) noexcept { munmap(start, huge); }
#else
  static void* take_huge() { return take(huge); }
  static void give_huge(void* start) noexcept { give(start); }
#endif
};

}  // namespace idem::detail::memory
