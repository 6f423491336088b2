#pragma once

#include <cstddef>
#include <limits>

namespace idem::test {

/// While it lives, `operator new` on this thread throws std::bad_alloc as its rules say.
class RationedHeap {
 public:
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  struct Rules {
    /// Counted from 0.
    std::size_t first_to_fail = unlimited;
    bool later_ones_fail = false;
    /// For all allocations together, whether or not they are freed.
    std::size_t max_bytes = unlimited;
  };

  explicit RationedHeap(const Rules& rules) noexcept;
  RationedHeap(const RationedHeap&) = delete;
  RationedHeap& operator=(const RationedHeap&) = delete;
  ~RationedHeap();

  /// Whether an allocation may go ahead.
  bool admit(std::size_t bytes) noexcept;

  [[nodiscard]] bool refused() const noexcept { return refused_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

 private:
  Rules rules_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  bool refused_ = false;
};

}  // namespace idem::test
