#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <idem/core/random.hpp>
#include <idem/store/erased_store.hpp>
#include <idem/testing/manual_clock.hpp>

namespace idem::detail::conformance {

/// The life of an entry that must outlast its check. After it, a shared server is clean again.
inline constexpr Duration long_life = std::chrono::minutes{20};
/// The life of an entry whose end a check waits for.
inline constexpr Duration short_life = std::chrono::milliseconds{250};
/// How far a store's clock may seem to be off, as many count in ticks of some milliseconds.
inline constexpr Duration tolerance = std::chrono::milliseconds{50};

/// Ends a check as failed unless `holds`.
inline void expect(bool holds, std::string_view otherwise) {
  if (!holds) throw std::runtime_error(std::string{otherwise});
}

/// Every character that a key may hold.
inline std::string key_alphabet() {
  std::string alphabet;
  for (char letter = '!'; letter <= '~'; ++letter) {
    if (letter != '{' && letter != '}') alphabet += letter;
  }
  return alphabet;
}

/// Bytes that no store can compress.
inline std::string noise(std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    const EntropyBlock block = system_entropy();
    bytes.append(block.data(), block.size());
  }
  bytes.resize(size);
  return bytes;
}

/// Runs `work(0)` to `work(count - 1)` at once, and throws what one of them threw.
inline void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::vector<std::exception_ptr> errors(count);
  {
    std::atomic<bool> go{false};
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
      threads.emplace_back([&, index](const std::stop_token& unwinding) {
        while (!go && !unwinding.stop_requested()) std::this_thread::yield();
        try {
          work(index);
        } catch (...) {
          errors[index] = std::current_exception();
        }
      });
    }
    go = true;
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

/// One check's corner of the store under test, and its sense of time.
class Probe {
 public:
  Probe(ErasedStore& store, testing::ManualClock* clock) : store_(store), clock_(clock) {}

  [[nodiscard]] ErasedStore& store() const noexcept { return store_; }
  /// The stored key for `name`. The other calls take names.
  [[nodiscard]] std::string key(std::string_view name) const { return prefix_ + std::string{name}; }

  [[nodiscard]] std::optional<Entry> get(std::string_view name) const { return store_.get(key(name)); }
  [[nodiscard]] PutResult put(std::string_view name, Version expected, std::string_view value,
                              Duration ttl = long_life) const {
    return store_.put_if({key(name), expected, value, ttl});
  }

  /// A write that has to apply.
  Version write(std::string_view name, Version expected, std::string_view value,
                Duration ttl = long_life) const {
    const PutResult result = put(name, expected, value, ttl);
    expect(static_cast<bool>(result), expected == absent
                                          ? "a write to a key without an entry was answered with a conflict"
                                          : "a write at the current version was answered with a conflict");
    return result.version;
  }

  void expect_entry(std::string_view name, std::string_view value, Version version) const {
    const std::optional<Entry> entry = get(name);
    expect(entry.has_value(), "get found nothing under a key with a live entry");
    expect(entry->value == value, "get gave another value than was written");
    expect(entry->version == version, "get gave another version than the write did");
  }

  /// Ends an entry that would otherwise burden a shared server.
  void discard(std::string_view name, Version version) const { write(name, version, "", short_life); }

  [[nodiscard]] Duration now() const noexcept {
    if (clock_ != nullptr) return clock_->now();
    return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
  }
  void pass(Duration span) const {
    if (clock_ != nullptr) return clock_->advance(span);
    std::this_thread::sleep_for(span);
  }

 private:
  ErasedStore& store_;
  testing::ManualClock* clock_;
  std::string prefix_ = "conformance:" + new_request_id() + ':';
};

}  // namespace idem::detail::conformance
