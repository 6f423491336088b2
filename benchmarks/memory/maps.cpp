// MemoryStore, through its policies with default options, against hand-written guards on concurrent maps.
// Usage: bench_maps <keys> <rounds> [<text in the names of the contenders to run>]

#include <algorithm>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <idem/idem.hpp>

#include "../measure.hpp"
#include "peers.hpp"

namespace {

class IdemGuard {
 public:
  using Fingerprint = idem::Fingerprint;
  static constexpr std::string_view name = "idem";

  auto run(const std::string& key, const Fingerprint& fingerprint, std::invocable auto handler) {
    return requests_.run(key, fingerprint, handler);
  }
  bool insert(const std::string& key) { return seen_.insert(key); }
  // The store sweeps as it writes.
  void sweep_requests() {}
  void sweep_keys() {}

 private:
  idem::MemoryStore store_;
  idem::RequestIdRegistry<idem::MemoryStore> requests_{store_, "payments"};
  idem::DedupKey<idem::MemoryStore> seen_{store_, "likes"};
};

struct Workload {
  explicit Workload(std::size_t count) : keys(bench::request_ids(count)) {
    // Retries arrive in another order, and in buffers of their own.
    std::vector<std::string_view> order(keys.begin(), keys.end());
    std::shuffle(order.begin(), order.end(), std::mt19937_64{1});
    retries.assign(order.begin(), order.end());
  }

  std::vector<std::string> keys;
  std::vector<std::string> retries;
  std::string result = std::string(100, 'r');
  std::array<char, 16> digest = idem::detail::digest("the request's body");
};

template <class Guard>
void call(Guard& guard, const Workload& work, const std::string& key, bool should_run) {
  bool ran = false;
  const auto outcome = guard.run(key, typename Guard::Fingerprint{work.digest}, [&] {
    ran = true;
    return work.result;
  });
  bench::expect(ran == should_run && outcome.value() == work.result, Guard::name);
}

/// A virtual machine may give memory back to its host once it has been free for a while, and then pays
/// several times over for each page. Which contender met such pages would be chance. Huge pages and ordinary
/// ones come from different parts of free memory.
void touch_free_memory(const Workload& work) {
  if (work.keys.size() < 1'000'000) return;
  const std::size_t bytes = 512 * work.keys.size();
  auto* const pages = static_cast<char*>(
      mmap(nullptr, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(pages + bytes, bytes, MADV_HUGEPAGE);
  bench::expect(madvise(pages, 2 * bytes, MADV_POPULATE_WRITE) == 0 && munmap(pages, 2 * bytes) == 0,
                "memory to touch");
}

template <class Guard>
void time_calls(const Workload& work, std::size_t threads) {
  const std::size_t count = work.keys.size();
  // A small table is filled many times over, so that a sample is long enough to time.
  const std::size_t passes = std::max<std::size_t>(1, 300'000 / count);
  // The passes reuse one heap, as a running server would, rather than time the kernel taking it back each
  // time.
  if (passes > 1) mallopt(M_TRIM_THRESHOLD, 1 << 30);
  const auto per_key = [&](std::invocable auto sweep) {
    return bench::nanoseconds(sweep) / static_cast<double>(count);
  };
  std::array<double, 3> totals{};
  for (std::size_t pass = 0; pass < passes; ++pass) {
    touch_free_memory(work);
    Guard guard;
    totals[0] +=
        bench::time_each(count, threads, [&](std::size_t i) { call(guard, work, work.keys[i], true); });
    totals[0] += per_key([&] { guard.sweep_requests(); });
    totals[1] +=
        bench::time_each(count, threads, [&](std::size_t i) { call(guard, work, work.retries[i], false); });
    touch_free_memory(work);
    Guard other;
    totals[2] += bench::time_each(
        count, threads, [&](std::size_t i) { bench::expect(other.insert(work.keys[i]), Guard::name); });
    totals[2] += per_key([&] { other.sweep_keys(); });
    bench::expect(!other.insert(work.keys.front()), Guard::name);
  }
  constexpr std::array names{"first call", "replay", "dedup insert"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    bench::sample(
        fmt::format("Memory, {} keys, {} thread{}: {}", count, threads, threads == 1 ? "" : "s", names.at(i)),
        Guard::name, totals.at(i) / static_cast<double>(passes));
  }
}

double resident_bytes() {
  double size = 0;
  double resident = 0;
  std::ifstream{"/proc/self/statm"} >> size >> resident;
  return resident * static_cast<double>(getpagesize());
}

template <class Guard>
void measure_growth(const Workload& work) {
  touch_free_memory(work);
  const double before = resident_bytes();
  Guard guard;
  double worst = 0;
  for (const std::string& key : work.keys)
    worst = std::max(worst, bench::nanoseconds([&] { call(guard, work, key, true); }));
  const std::string title = fmt::format("Memory, {} keys", work.keys.size());
  bench::sample(title + ": bytes per record", Guard::name,
                (resident_bytes() - before) / static_cast<double>(work.keys.size()), "bytes");
  bench::sample(title + ": worst pause", Guard::name, worst);
}

/// No contender inherits a heap that another has warmed up or fragmented.
void in_fresh_process(std::invocable auto measure) {
  const pid_t child = fork();
  if (child == 0) {
    // A process that has never had a second thread gets cheaper mutexes and allocations than any server does.
    std::thread{[] {}}.join();
    measure();
    std::_Exit(EXIT_SUCCESS);
  }
  int status = 0;
  bench::expect(waitpid(child, &status, 0) == child && status == 0, "a contender failed");
}

template <class... Guards>
void run_round(const Workload& work, std::string_view only) {
  const auto each = [&](auto measure) {
    ((Guards::name.contains(only) ? in_fresh_process([&] { measure(std::type_identity<Guards>{}); })
                                  : void()),
     ...);
  };
  for (const std::size_t threads : {1U, 2U})
    each([&]<class G>(std::type_identity<G>) { time_calls<G>(work, threads); });
  if (work.keys.size() >= 1'000'000) each([&]<class G>(std::type_identity<G>) { measure_growth<G>(work); });
}

}  // namespace

int main(int argc, char** argv) {
  using namespace bench;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const Workload work{std::stoul(arguments.at(0))};
  for (int round = std::stoi(arguments.at(1)); round > 0; --round) {
    run_round<IdemGuard,
#ifdef IDEM_BENCH_PEERS
              HandWrittenGuard<BoostMap>, HandWrittenGuard<TbbMap>, HandWrittenGuard<CuckooMap>,
#endif
              HandWrittenGuard<MutexMap>>(work, arguments.size() > 2 ? arguments[2] : "");
  }
}
