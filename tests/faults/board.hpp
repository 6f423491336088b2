#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <fcntl.h>
#include <sys/mman.h>

#include <idem/protocol/outcome.hpp>

#include "support/descriptor.hpp"

namespace idem::test::faults {

using Count = std::atomic<std::int64_t>;

inline constexpr std::size_t worker_count = 4;
/// How often each request is sent. The copies are taken up by different threads at nearly the same time.
inline constexpr std::int64_t copies = 3;
/// The deadline that each store is given.
inline constexpr std::chrono::seconds store_timeout{1};

/// How a worker guards a transfer.
enum class Mode { run, transact };

/// What the callers of one request did and were told.
struct Request {
  /// How often the handler ran, outside a transaction.
  Count effects;
  /// The first result that any caller got.
  Count receipt;
  std::atomic<Status> first_status;
  /// A caller was told that the result is recorded.
  Count settled;
  Count doubts;

  Count inserts_answered;
  Count inserts_first;

  enum class TokenState { none, being_issued, issued };
  std::atomic<TokenState> token_state;
  std::array<char, 64> token;
  Count token_uses;
};

struct WorkerState {
  Count answered;
  /// The worker's calendar clock when it started.
  std::atomic<std::chrono::system_clock::time_point> calendar;
};

/// All that the harness and its workers share. It lives in a mapped file, so it is outside the library and
/// the store, and a worker that is killed loses nothing that it has counted.
struct Board {
  static constexpr std::int64_t capacity = 50'000;
  static constexpr std::int64_t nobody = 0;

  Mode mode;
  std::chrono::seconds lease;
  /// Turns off Redis's wait for replicas, to show that the checks can fail.
  bool reckless;

  /// Ticket t stands for request t / `tickets_per_request`. Workers leave when the tickets run out.
  Count next_ticket;
  Count ticket_limit;
  std::int64_t tickets_per_request;
  /// One more than a request that some worker is to send once more.
  Count encore;

  /// One more than the worker whose next handler is to stop half way, until `trapped` is cleared.
  Count trap;
  /// One more than the request of that handler.
  Count trapped;

  Count increments_possible;
  Count increments_certain;
  std::array<Count, 4> highest_fences;

  Count receipts;
  Count calls;
  Count errors;
  Count slowest_store_call_ms;
  Count broken_promises;

  std::array<WorkerState, worker_count> workers;
  std::array<Request, capacity> requests;

  Request& request(std::int64_t number) { return requests.at(static_cast<std::size_t>(number)); }
};

inline void raise_to(Count& count, std::int64_t value) {
  for (std::int64_t seen = count; seen < value && !count.compare_exchange_weak(seen, value);) {
  }
}

/// The board in `file`, which is all zeros when new.
inline std::shared_ptr<Board> map_board(const std::string& file) {
  const Descriptor descriptor{checked(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open")};
  checked(ftruncate(descriptor.get(), sizeof(Board)), "ftruncate");
  void* const memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor.get(), 0);
  checked(memory == MAP_FAILED ? -1 : 0, "mmap");
  return {static_cast<Board*>(memory), [](Board* board) { munmap(board, sizeof(Board)); }};
}

}  // namespace idem::test::faults
