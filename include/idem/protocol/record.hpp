#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <idem/core/bytes.hpp>
#include <idem/core/hash.hpp>
#include <idem/core/nonce.hpp>
#include <idem/store/store.hpp>

namespace idem::detail {

inline constexpr std::uint8_t record_format = 1;

/// The stored byte of each state.
enum class State : char {
  tombstone = 'x',
  issued = 'i',
  pending = 'p',
  doubt = '?',
  failed = 'f',
  done = 'd',
  /// Done, but the result was too large or could not be encoded.
  done_without_result = 'n',
  /// A token or code that was used with no handler.
  spent = 's',
};

/// What every policy stores; docs/format.md gives the bytes. Its strings are views.
struct Record {
  State state = State::tombstone;
  /// The call that wrote this, and the last other call that wrote before it.
  Nonce owner{};
  Nonce replaced{};
  std::uint64_t attempt = 0;
  std::string_view fingerprint{};
  Duration lease{};
  /// Set when the store keeps the entry for longer than it counts, to outlast delayed writes.
  Duration lifetime{};
  /// When the attempt began, in seconds since 1970 by the holder's clock.
  std::uint64_t since = 0;
  std::string_view holder{};
  std::string_view trace_id{};
  std::string_view operation{};
  std::string_view note{};
  std::string_view error{};
  std::string_view steps{};
  std::string_view result{};
};

using RecordBuffer = Buffer<256>;

/// Calls `visit` on each field that is left out when empty, in the order of their presence bits.
template <class R, std::invocable<decltype((std::declval<R&>().replaced))> Visit>
constexpr void for_each_optional_field(R& record, Visit&& visit) {
  visit(record.replaced);
  visit(record.attempt);
  visit(record.fingerprint);
  visit(record.lease);
  visit(record.lifetime);
  visit(record.since);
  visit(record.holder);
  visit(record.trace_id);
  visit(record.operation);
  visit(record.note);
  visit(record.error);
  visit(record.steps);
}

namespace field {

inline constexpr std::size_t nonce_bytes = 16;
inline constexpr std::size_t checksum_bytes = 4;

template <std::size_t Bytes>
char* put_little_endian(char* out, std::uint64_t number) noexcept {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    ((out[I] = static_cast<char>(number >> (8 * I))), ...);
  }(std::make_index_sequence<Bytes>{});
  return out + Bytes;
}

template <std::size_t Bytes>
std::uint64_t little_endian(const char* in) noexcept {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return ((std::uint64_t{static_cast<unsigned char>(in[I])} << (8 * I)) | ...);
  }(std::make_index_sequence<Bytes>{});
}

inline void put(RecordBuffer& out, Nonce nonce) {
  put_little_endian<8>(put_little_endian<8>(out.extend(nonce_bytes), nonce.thread), nonce.serial);
}
inline void put(RecordBuffer& out, std::uint64_t number) {
  out.cut_at(put_varint(out.extend(max_varint_bytes), number));
}
inline void put(RecordBuffer& out, Duration span) { put(out, static_cast<std::uint64_t>(span.count())); }
inline void put(RecordBuffer& out, std::string_view text) {
  put(out, std::uint64_t{text.size()});
  out.append(text);
}

inline void take(Reader& in, Nonce& nonce) {
  const char* const bytes = in.bytes(nonce_bytes).data();
  nonce = {little_endian<8>(bytes), little_endian<8>(bytes + 8)};
}
inline void take(Reader& in, std::uint64_t& number) { number = in.varint(); }
inline void take(Reader& in, Duration& span) {
  span = Duration{std::min<std::uint64_t>(in.varint(), forever.count())};
}
inline void take(Reader& in, std::string_view& text) { text = in.sized(); }

}  // namespace field

/// Replaces the contents of `out`, which the record's views must not point into.
inline void encode(const Record& record, RecordBuffer& out) {
  out.clear();
  out.extend(4);
  field::put(out, record.owner);
  std::uint64_t present = 0;
  std::uint64_t bit = 1;
  for_each_optional_field(record, [&]<class T>(const T& value) {
    if (value != T{}) {
      present |= bit;
      field::put(out, value);
    }
    bit <<= 1;
  });
  const std::size_t checked = out.view().size() + record.result.size();
  char* const tail = std::copy(record.result.begin(), record.result.end(),
                               out.extend(record.result.size() + field::checksum_bytes));
  char* const head = tail - checked;
  head[0] = record_format;
  head[1] = static_cast<char>(record.state);
  field::put_little_endian<2>(head + 2, present);
  field::put_little_endian<field::checksum_bytes>(tail, checksum({head, checked}));
}

[[noreturn]] inline void refuse_record(std::string_view bytes) {
  // Printable first bytes are never format numbers: they are somebody else's text.
  const int format = bytes.empty() ? 0 : static_cast<unsigned char>(bytes.front());
  if (format > record_format && format < ' ') {
    throw UnreadableRecord(
        fmt::format("idem: the record is in a newer format, {}; this release reads format {}", format,
                    int{record_format}));
  }
  throw UnreadableRecord("idem: the record is damaged, or the value under its key is not idem's");
}

/// The record's views point into `bytes`. Throws UnreadableRecord.
inline Record decode(std::string_view bytes) {
  if (bytes.size() <= field::checksum_bytes || bytes.front() != record_format) refuse_record(bytes);
  const std::string_view checked{bytes.data(), bytes.size() - field::checksum_bytes};
  if (field::little_endian<field::checksum_bytes>(checked.data() + checked.size()) != checksum(checked)) {
    refuse_record(bytes);
  }
  Reader in{checked.substr(1)};
  Record record;
  record.state = static_cast<State>(in.byte());
  std::uint64_t present = field::little_endian<2>(in.bytes(2).data());
  field::take(in, record.owner);
  for_each_optional_field(record, [&](auto& value) {
    if ((present & 1) != 0) field::take(in, value);
    present >>= 1;
  });
  record.result = in.rest();
  switch (record.state) {
    case State::tombstone:
    case State::issued:
    case State::pending:
    case State::doubt:
    case State::failed:
    case State::done:
    case State::done_without_result:
    case State::spent:
      if (present == 0) return record;
  }
  refuse_record(bytes);
}

/// What a key was seen to hold. A missing or expired record reads as a tombstone.
struct Seen {
  Seen() = default;
  explicit Seen(const Entry& entry) : record(decode(entry.value)), version(entry.version), age(entry.age) {
    if (record.lifetime != Duration::zero() && age >= record.lifetime) record = {.owner = record.owner};
  }

  /// A pending record whose holder has not been heard from for a whole lease.
  [[nodiscard]] bool lapsed() const noexcept { return record.state == State::pending && age >= record.lease; }
  [[nodiscard]] bool in_doubt() const noexcept { return record.state == State::doubt || lapsed(); }
  /// What is left of the record's `lease`.
  [[nodiscard]] Duration remaining() const noexcept { return record.lease - std::min(age, record.lease); }
  [[nodiscard]] bool held_by(Nonce owner) const noexcept {
    return record.state == State::pending && record.owner == owner;
  }

  Record record;
  Version version;
  Duration age{};
};

/// The result's views point into `entry`.
inline Seen see(const std::optional<Entry>& entry) { return entry ? Seen{*entry} : Seen{}; }
Seen see(std::optional<Entry>&&) = delete;

}  // namespace idem::detail
