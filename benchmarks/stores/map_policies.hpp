#pragma once

// Tokens, versions and locks as a user would write them on a mutex and an unordered_map, with the calls of
// idem's policies. Nothing sweeps their expired entries or renews their leases.

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include <idem/policies/token/token.hpp>

namespace bench {

class MapTokens {
 public:
  std::string issue(const std::string& user) {
    std::string token{idem::Token::random().str()};
    const auto expires = std::chrono::steady_clock::now() + std::chrono::minutes{30};
    const std::lock_guard lock{mutex_};
    tokens_.try_emplace(token, Issued{user, expires});
    return token;
  }

  bool consume(const std::string& user, const std::string& token) {
    const auto now = std::chrono::steady_clock::now();
    const std::lock_guard lock{mutex_};
    const auto found = tokens_.find(token);
    if (found == tokens_.end() || found->second.user != user || found->second.expires <= now) return false;
    tokens_.erase(found);
    return true;
  }

 private:
  struct Issued {
    std::string user;
    std::chrono::steady_clock::time_point expires;
  };

  std::mutex mutex_;
  std::unordered_map<std::string, Issued> tokens_;
};

class MapVersions {
 public:
  struct Versioned {
    int value;
    std::uint64_t version;
  };

  bool create(const std::string& key, int value) {
    const std::lock_guard lock{mutex_};
    return values_.try_emplace(key, Versioned{value, 1}).second;
  }

  std::optional<Versioned> read(const std::string& key) {
    const std::lock_guard lock{mutex_};
    const auto found = values_.find(key);
    return found != values_.end() ? std::optional{found->second} : std::nullopt;
  }

  bool update_if(const std::string& key, std::uint64_t version, int value) {
    const std::lock_guard lock{mutex_};
    const auto found = values_.find(key);
    if (found == values_.end() || found->second.version != version) return false;
    found->second = {value, version + 1};
    return true;
  }

  bool update(const std::string& key, std::invocable<int> auto next) {
    while (const auto seen = read(key)) {
      if (update_if(key, seen->version, next(seen->value))) return true;
    }
    return false;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, Versioned> values_;
};

class MapLocks {
 public:
  /// Null if the lock is taken. `key` must outlive the result.
  auto try_lock(const std::string& key) {
    const auto now = std::chrono::steady_clock::now();
    const std::lock_guard lock{mutex_};
    Lease& lease = leases_[key];
    const bool free = lease.ends <= now;
    if (free) lease = {now + std::chrono::seconds{30}, ++last_fence_};
    const auto unlock = [&key, fence = lease.fence](MapLocks* locks) { locks->release(key, fence); };
    return std::unique_ptr<MapLocks, decltype(unlock)>{free ? this : nullptr, unlock};
  }

 private:
  struct Lease {
    std::chrono::steady_clock::time_point ends;
    std::uint64_t fence = 0;
  };

  void release(const std::string& key, std::uint64_t fence) {
    const std::lock_guard lock{mutex_};
    const auto found = leases_.find(key);
    if (found != leases_.end() && found->second.fence == fence) leases_.erase(found);
  }

  std::mutex mutex_;
  std::unordered_map<std::string, Lease> leases_;
  std::uint64_t last_fence_ = 0;
};

}  // namespace bench
