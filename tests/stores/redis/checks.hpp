#pragma once

#include <chrono>
#include <concepts>
#include <stdexcept>
#include <string>

#include <idem/stores/redis.hpp>

#include "servers/redis.hpp"
#include "support/catch.hpp"

namespace idem::test {

using Catch::Matchers::ContainsSubstring;
using namespace std::chrono_literals;

/// For calls that must succeed, however loaded the machine is.
inline const RedisOptions patient{.timeout = patience};
/// For calls that must sit out their deadline.
inline const RedisOptions hasty{.timeout = 1s};

/// A line of redis.conf: the user "app", with the password "secret" and the permissions that the manual
/// lists.
inline const std::string app_user =
    "user app on >secret ~idem:* +eval +evalsha +info +time +mget +set +exists +scan";

/// The StoreError that `call` throws.
template <std::invocable Call>
StoreError refusal_of(const Call& call) {
  try {
    (void)call();
  } catch (const StoreError& error) {
    return error;
  }
  throw std::logic_error("the call did not fail");
}

/// Creates `key`, with the value "v".
inline PutResult create(const RedisStore& store, const std::string& key) {
  return store.put_if(key, absent, "v", 1h);
}

/// Checks that a write fails, surely without effect, and names `cause`.
inline void check_refused(const RedisStore& store, const std::string& cause,
                          const std::string& key = "refused") {
  const StoreError error = refusal_of([&] { return create(store, key); });
  CHECK_THAT(error.what(), ContainsSubstring(cause));
  CHECK_FALSE(error.may_have_applied());
}

/// Whether a read succeeds.
inline bool serves(const RedisStore& store, const std::string& key = "probe") {
  try {
    (void)store.get(key);
    return true;
  } catch (const StoreError&) {
    return false;
  }
}

}  // namespace idem::test
