#pragma once

#include <cstdint>

#include "support/descriptor.hpp"

namespace idem::test {

/// A port on 127.0.0.1 that nothing listens on and that no other test is given while this process lives,
/// so a server can be restarted on it. The port 10000 above, Redis Cluster's bus, is free too.
std::uint16_t free_port();

/// A connection to 127.0.0.1, or an empty descriptor if it is refused.
Descriptor connect_to(std::uint16_t port);

Descriptor listen_on(std::uint16_t port);

}  // namespace idem::test
