#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cxxabi.h>
#include <sanitizer/common_interface_defs.h>

// Null unless AddressSanitizer is linked in.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

namespace idem::sim {

/// A stack that runs one job after another, and can be left in the middle of one.
class Fiber {
 public:
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() = delete;

  /// A fiber that is about to run `job`. Once that is finished, it goes back to its thread's pool.
  static Fiber& start(std::function<void()> job) {
    if (idle().empty()) idle().push_back(new Fiber);
    Fiber& fiber = *idle().back();
    idle().pop_back();
    fiber.job_ = std::move(job);
    return fiber;
  }

  /// Runs the job until it calls `suspend`, or else to its end. True if there is more to run.
  bool resume() {
    // The runtime keeps the exceptions in flight per thread, and jobs suspend inside catch blocks.
    auto& exceptions = *reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
    std::swap(exceptions, exceptions_);
    void* const locals = leave_for(own_stack_);
    other_side_ = std::move(other_side_).resume();
    arrive(locals, own_stack_);
    std::swap(exceptions, exceptions_);
    if (!job_) idle().push_back(this);
    return job_ != nullptr;
  }

  void suspend() {
    void* const locals = leave_for(callers_stack_);
    caller_ = std::move(caller_).resume();
    arrive(locals, callers_stack_);
  }

 private:
  /// `__cxa_eh_globals` of the Itanium C++ ABI.
  struct Exceptions {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };
  struct Stack {
    const void* bottom = nullptr;
    std::size_t size = 0;
  };

  Fiber() {
    boost::context::protected_fixedsize_stack allocator{std::size_t{512} << 10};
    const boost::context::stack_context stack = allocator.allocate();
    own_stack_ = {static_cast<char*>(stack.sp) - stack.size, stack.size};
    other_side_ = {std::allocator_arg, boost::context::preallocated{stack.sp, stack.size, stack}, allocator,
                   [this](boost::context::fiber&& caller) -> boost::context::fiber {
                     caller_ = std::move(caller);
                     arrive(nullptr, callers_stack_);
                     for (;; suspend()) {
                       job_();
                       job_ = nullptr;
                     }
                   }};
  }

  /// Never destroyed: that would unwind each fiber's stack without telling the sanitizer.
  static std::vector<Fiber*>& idle() {
    thread_local auto* const pool = new std::vector<Fiber*>;
    return *pool;
  }

  static void* leave_for(const Stack& stack) noexcept {
    void* locals = nullptr;
    if (__sanitizer_start_switch_fiber != nullptr)
      __sanitizer_start_switch_fiber(&locals, stack.bottom, stack.size);
    return locals;
  }
  static void arrive(void* locals, Stack& from) noexcept {
    if (__sanitizer_finish_switch_fiber != nullptr)
      __sanitizer_finish_switch_fiber(locals, &from.bottom, &from.size);
  }

  std::function<void()> job_;
  boost::context::fiber other_side_;
  boost::context::fiber caller_;
  Stack own_stack_;
  Stack callers_stack_;
  Exceptions exceptions_;
};

}  // namespace idem::sim
