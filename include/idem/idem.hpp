#pragma once

// The five policies and MemoryStore. Other stores and the adapters have headers of their own.

#include <idem/core/random.hpp>
#include <idem/idempotent.hpp>
#include <idem/policies/dedup_key.hpp>
#include <idem/policies/lease_lock.hpp>
#include <idem/policies/request_id_registry.hpp>
#include <idem/policies/token_guard.hpp>
#include <idem/policies/versioned_update.hpp>
#include <idem/stores/memory.hpp>
