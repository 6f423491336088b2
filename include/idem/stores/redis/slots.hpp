#pragma once

// Which node of a cluster serves which key.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <idem/stores/redis/endpoint.hpp>

namespace idem::redis::detail {

inline constexpr unsigned slot_count = 16384;

/// CRC16 (XMODEM) of the whole key. Keys and prefixes hold no braces, so there is no hash tag to look for.
constexpr unsigned slot_of(std::string_view key) noexcept {
  unsigned crc = 0;
  for (const char byte : key) {
    unsigned top = ((crc >> 8U) ^ static_cast<unsigned char>(byte)) & 0xffU;
    top ^= top >> 4U;
    crc = (crc << 8U) ^ (top << 12U) ^ (top << 5U) ^ top;
  }
  return crc % slot_count;
}

/// A cluster's answer to CLUSTER SLOTS.
struct SlotMap {
  struct Range {
    long long last;
    Endpoint primary;
  };

  /// In order of slot. A slot that nobody serves goes to a neighbour, which answers CLUSTERDOWN.
  std::vector<Range> ranges;
  /// Primaries and replicas: whom to ask next time.
  std::vector<Endpoint> members;
};

/// `asked` is the node that answered, whose host stands in for one that is not given.
inline SlotMap read_slot_map(const redisReply& reply, const Endpoint& asked) {
  SlotMap map;
  for (const redisReply* range : members_of(reply)) {
    const auto fields = members_of(*range);
    for (std::size_t i = 2; i < fields.size(); ++i) {
      const auto address = members_of(*fields[i]);
      if (address.size() < 2 || address[1]->integer <= 0) continue;
      const std::string_view host = text_of(*address[0]);
      const Endpoint member{host.empty() ? asked.host : std::string{host},
                            static_cast<std::uint16_t>(address[1]->integer)};
      if (i == 2) map.ranges.push_back({fields[1]->integer, member});
      if (std::find(map.members.begin(), map.members.end(), member) == map.members.end())
        map.members.push_back(member);
    }
  }
  if (map.ranges.empty())
    throw Unavailable("Redis at " + to_string(asked) + " is in a cluster that serves no slots");
  std::sort(map.ranges.begin(), map.ranges.end(),
            [](const auto& a, const auto& b) { return a.last < b.last; });
  return map;
}

}  // namespace idem::redis::detail
