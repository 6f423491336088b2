#pragma once

// Records as release 1 stores them, in hexadecimal with a space between fields. They were computed from
// docs/format.md without the library. Never change one: stores in the field hold these bytes.

#include <string_view>

namespace idem::test::version1 {

inline constexpr std::string_view done =
    "01640600 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 01 10177aefccffa6f74acbf1c497eac76e10 726563656970742031 "
    "11a8e025";
inline constexpr std::string_view done_without_result =
    "016e0600 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 01 10177aefccffa6f74acbf1c497eac76e10 5d75db09";
inline constexpr std::string_view pending =
    "0170ee03 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 01 10177aefccffa6f74acbf1c497eac76e10 8087a70e "
    "80fce0d906 0a7765622d313a34323432 0774726163652d31 06636861726765 076f726465722037 cecee638";
inline constexpr std::string_view failed =
    "0166e60f a1a2a3a4a5a6a7a8a9aaabacadaeafb0 01 10177aefccffa6f74acbf1c497eac76e10 80fce0d906 "
    "0a7765622d313a34323432 0774726163652d31 06636861726765 076f726465722037 086465636c696e6564 "
    "190772657365727665010773656174203132057072696e740000 3e1e3716";
inline constexpr std::string_view doubt =
    "013fe70f a1a2a3a4a5a6a7a8a9aaabacadaeafb0 b1b2b3b4b5b6b7b8b9babbbcbdbebfc0 02 "
    "10177aefccffa6f74acbf1c497eac76e10 80fce0d906 0a7765622d313a34323432 0774726163652d31 "
    "06636861726765 076f726465722037 127468652062616e6b2074696d6564206f7574 "
    "190772657365727665010773656174203132057072696e740000 c745fa1e";
inline constexpr std::string_view done_for_a_minute =
    "01641600 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 01 10177aefccffa6f74acbf1c497eac76e10 808ece1c "
    "726563656970742031 b3914af1";
inline constexpr std::string_view tombstone =
    "01780100 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 b1b2b3b4b5b6b7b8b9babbbcbdbebfc0 384c55f4";
inline constexpr std::string_view inserted = "01640200 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 01 78e894e8";
inline constexpr std::string_view issued_token = "01690000 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 48679c6a";
inline constexpr std::string_view spent_token =
    "01730300 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 b1b2b3b4b5b6b7b8b9babbbcbdbebfc0 01 f2dc4a8f";
inline constexpr std::string_view code_after_a_wrong_guess =
    "01690b00 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 b1b2b3b4b5b6b7b8b9babbbcbdbebfc0 01 80c6868f01 "
    "063034323531370a33363030303030303030 3f11c5c6";
inline constexpr std::string_view versioned_value =
    "01640000 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 313030 d24e282e";
inline constexpr std::string_view held_lock =
    "01707a00 a1a2a3a4a5a6a7a8a9aaabacadaeafb0 01 8087a70e 8087a70e 80fce0d906 0a7765622d313a34323432 "
    "6bd88e72";

}  // namespace idem::test::version1
