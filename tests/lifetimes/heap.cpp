#include "heap.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace idem::test {

static thread_local RationedHeap* current_heap = nullptr;

RationedHeap::RationedHeap(const Rules& rules) noexcept : rules_(rules) { current_heap = this; }
RationedHeap::~RationedHeap() { current_heap = nullptr; }

bool RationedHeap::admit(std::size_t bytes) noexcept {
  const std::size_t index = count_++;
  bytes_ += bytes;
  const bool fails = index == rules_.first_to_fail ||
                     (rules_.later_ones_fail && index > rules_.first_to_fail) || bytes_ > rules_.max_bytes;
  refused_ |= fails;
  return !fails;
}

static void* try_allocate(std::size_t bytes, std::size_t alignment) noexcept {
  if (current_heap != nullptr && !current_heap->admit(bytes)) return nullptr;
  void* block = nullptr;
  return posix_memalign(&block, std::max(alignment, alignof(std::max_align_t)), bytes) == 0 ? block : nullptr;
}

static void* allocate(std::size_t bytes, std::size_t alignment = 0) {
  void* const block = try_allocate(bytes, alignment);
  return block != nullptr ? block : throw std::bad_alloc{};
}

}  // namespace idem::test

// Each form that the program uses, since a sanitizer's own do not fall back on one another.
void* operator new(std::size_t bytes) { return idem::test::allocate(bytes); }
void* operator new[](std::size_t bytes) { return idem::test::allocate(bytes); }
void* operator new(std::size_t bytes, std::align_val_t to) {
  return idem::test::allocate(bytes, static_cast<std::size_t>(to));
}
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return idem::test::try_allocate(bytes, 0);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete[](void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }
void operator delete[](void* block, std::size_t) noexcept { std::free(block); }
void operator delete(void* block, std::align_val_t) noexcept { std::free(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { std::free(block); }
