#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <idem/store/store.hpp>

/// A whole backend: a map behind a mutex. An expired row stays until its key is written again.
class MapStore {
 public:
  std::optional<idem::Entry> get(std::string_view key) {
    const std::lock_guard lock{mutex_};
    return live_entry(key);
  }

  idem::PutResult put_if(std::string_view key, idem::Version expected, std::string_view value,
                         idem::Duration ttl) {
    const std::lock_guard lock{mutex_};  // The check and the write must be one step.
    std::optional<idem::Entry> current = live_entry(key);
    if ((current ? current->version : idem::absent) != expected) {
      return idem::PutResult::conflict(std::move(current));
    }
    // One counter for all keys, so that a key's versions also rise after its row has expired.
    const idem::Version version{++last_version_};
    rows_.insert_or_assign(std::string{key}, Row{std::string{value}, version, Clock::now(), ttl});
    return idem::PutResult::applied(version);
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Row {
    std::string value;
    idem::Version version;
    Clock::time_point written;
    idem::Duration ttl;
  };

  std::optional<idem::Entry> live_entry(std::string_view key) const {
    const auto found = rows_.find(key);
    if (found == rows_.end()) return std::nullopt;
    const Row& row = found->second;
    // Comparing ages, not times, keeps `idem::forever` from overflowing.
    const auto age = std::chrono::duration_cast<idem::Duration>(Clock::now() - row.written);
    if (age >= row.ttl) return std::nullopt;
    return idem::Entry{row.value, row.version, age};
  }

  std::mutex mutex_;
  std::map<std::string, Row, std::less<>> rows_;
  std::uint64_t last_version_ = 0;
};

static_assert(idem::check_store<MapStore>());
