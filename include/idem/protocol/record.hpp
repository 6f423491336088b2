#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <idem/core/bytes.hpp>
#include <idem/core/hints.hpp>
#include <idem/core/nonce.hpp>
#include <idem/core/seal.hpp>
#include <idem/store/in_place.hpp>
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

/// Any larger, and a claim from `begin` would be past the sizes that glibc allocates quickly.
using RecordBuffer = Buffer<360>;

/// Calls `visit` on each field that is left out when empty, in the order of their presence bits.
template <class R, std::invocable<decltype((std::declval<R&>().replaced))> Visit>
IDEM_INLINE void for_each_optional_field(R& record, Visit&& visit) {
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

inline char* put(char* out, Nonce nonce) noexcept {
  return put_little_endian<8>(put_little_endian<8>(out, nonce.thread), nonce.serial);
}
inline char* put(char* out, std::uint64_t number) noexcept { return put_varint(out, number); }
inline char* put(char* out, Duration span) noexcept {
  return put_varint(out, static_cast<std::uint64_t>(span.count()));
}
inline char* put(char* out, std::string_view text) noexcept {
  return copy_bytes(put_varint(out, text.size()), text);
}

/// No less than `put` writes.
constexpr std::size_t most_bytes(Nonce /*nonce*/) noexcept { return nonce_bytes; }
constexpr std::size_t most_bytes(std::uint64_t /*number*/) noexcept { return max_varint_bytes; }
constexpr std::size_t most_bytes(Duration /*span*/) noexcept { return max_varint_bytes; }
constexpr std::size_t most_bytes(std::string_view text) noexcept { return max_varint_bytes + text.size(); }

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

/// A record starts with its format number and its Head.
inline constexpr std::size_t head_bytes = 4;

/// Replaces the contents of `out`, which the record's views must not point into, with the record unsealed.
IDEM_INLINE void encode_body(const Record& record, RecordBuffer& out) {
  std::size_t room = head_bytes + field::nonce_bytes + record.result.size() + seal_bytes;
  for_each_optional_field(record, [&](const auto& value) { room += field::most_bytes(value); });
  out.clear();
  char* const head = out.extend(room);
  char* end = field::put(head + head_bytes, record.owner);
  std::uint64_t present = 0;
  std::uint64_t bit = 1;
  for_each_optional_field(record, [&]<class T>(const T& value) {
    if (value != T{}) {
      present |= bit;
      end = field::put(end, value);
    }
    bit <<= 1;
  });
  put_little_endian<head_bytes>(
      head, record_format | std::uint64_t{static_cast<unsigned char>(record.state)} << 8 | present << 16);
  out.cut_at(copy_bytes(end, record.result));
}

IDEM_APART inline void seal(RecordBuffer& body) { body.append({seal_of(body.view()).data(), seal_bytes}); }

inline void encode(const Record& record, RecordBuffer& out) {
  encode_body(record, out);
  seal(out);
}

[[noreturn]] IDEM_COLD inline void refuse_record(std::string_view bytes) {
  // Printable first bytes are never format numbers: they are somebody else's text.
  const int format = bytes.empty() ? 0 : static_cast<unsigned char>(bytes.front());
  if (format > record_format && format < ' ') {
    throw UnreadableRecord(
        fmt::format("idem: the record is in a newer format, {}; this release reads format {}", format,
                    int{record_format}));
  }
  throw UnreadableRecord("idem: the record is damaged, or the value under its key is not idem's");
}

IDEM_APART inline std::string_view body_of(std::string_view bytes) {
  const std::optional<std::string_view> body = unsealed(bytes);
  if (!body) refuse_record(bytes);
  return *body;
}

/// What follows a record's format number: its state, and a bit for each optional field that it has.
struct Head {
  IDEM_INLINE static Head of(std::string_view body) {
    if (!body.starts_with(char{record_format})) refuse_record(body);
    const char* const head = Reader{body}.bytes(head_bytes).data();
    return {static_cast<State>(head[1]), little_endian<2>(head + 2)};
  }

  /// The bits of the first three optional fields, `replaced`, `attempt` and `fingerprint`, which are all that
  /// most finished records have.
  static constexpr std::uint64_t usual_fields = 0b111;

  State state;
  std::uint64_t present;
};

/// The record's views point into `bytes`. Throws UnreadableRecord.
IDEM_INLINE Record decode_body(std::string_view bytes, const Head& head) {
  Reader in{{bytes.data() + head_bytes, bytes.size() - head_bytes}};
  Record record;
  record.state = head.state;
  std::uint64_t present = head.present;
  field::take(in, record.owner);
  for_each_optional_field(record, [&](auto& value) {
    value = {};
    if (present == 0) return;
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

IDEM_INLINE Record decode_body(std::string_view bytes) { return decode_body(bytes, Head::of(bytes)); }

inline Record decode(std::string_view bytes) { return decode_body(body_of(bytes)); }

/// What a key was seen to hold. A missing or expired record reads as a tombstone.
struct Seen {
  constexpr Seen() = default;
  explicit Seen(const Entry& entry) : Seen(EntryView{entry.value, entry.version, entry.age}) {}
  IDEM_INLINE explicit Seen(const EntryView& entry)
      : Seen(decode_body(entry.bare ? entry.value : body_of(entry.value)), entry) {}
  IDEM_INLINE Seen(const Record& decoded, const EntryView& entry)
      : record(decoded), version(entry.version), age(entry.age) {
    if (record.lifetime != Duration::zero() && age >= record.lifetime) [[unlikely]] {
      record.state = State::tombstone;
      record.result = {};
      for_each_optional_field(record, [](auto& value) { value = {}; });
    }
  }

  /// A pending record whose holder has not been heard from for a whole lease.
  [[nodiscard]] bool lapsed() const noexcept { return record.state == State::pending && age >= record.lease; }
  [[nodiscard]] bool in_doubt() const noexcept { return record.state == State::doubt || lapsed(); }
  /// What is left of the record's `lease`.
  [[nodiscard]] Duration remaining() const noexcept {
    return age < record.lease ? record.lease - age : Duration::zero();
  }
  [[nodiscard]] bool held_by(Nonce owner) const noexcept {
    return record.state == State::pending && record.owner == owner;
  }

  Record record{};
  Version version{};
  Duration age{};
};

template <std::predicate<const Seen&> Look>
IDEM_APART IDEM_FLATTEN bool with_any_seen(EntryView entry, Look look) {
  return look(Seen{entry});
}

/// Gives `look` of what the entry holds, if there is one. For the usual finished record the compiler makes a
/// copy of `look` that knows most of its fields, and the rest stays out of its way.
template <std::predicate<const Seen&> Look>
bool with_seen(const EntryView* found, const Look& look) {
  if (found == nullptr) return look(Seen{});
  const EntryView& entry = *found;
  if (entry.bare) {
    const Head head = Head::of(entry.value);
    if (head.state == State::done && (head.present & ~Head::usual_fields) == 0)
      return look(Seen{decode_body(entry.value, {State::done, head.present & Head::usual_fields}), entry});
  }
  return with_any_seen(entry, look);
}

/// The result's views point into `entry`.
inline Seen see(const std::optional<Entry>& entry) { return entry ? Seen{*entry} : Seen{}; }
Seen see(std::optional<Entry>&&) = delete;

}  // namespace idem::detail
