#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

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

}  // namespace idem::detail::memory
