#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include <idem/core/error.hpp>
#include <idem/core/hints.hpp>

namespace idem::detail {

/// Copies between `Part` and twice as many bytes.
template <std::size_t Part>
IDEM_INLINE void copy_both_ends(char* out, std::string_view bytes) noexcept {
  std::memcpy(out, bytes.data(), Part);
  std::memcpy(out + bytes.size() - Part, bytes.data() + bytes.size() - Part, Part);
}

/// Copies `bytes` and returns the end. Most are a few dozen, for which calling memcpy costs more than the
/// copy.
IDEM_INLINE char* copy_bytes(char* out, std::string_view bytes) noexcept {
  const std::size_t size = bytes.size();
  if (size - 32 <= 32) {
    copy_both_ends<32>(out, bytes);
  } else if (size - 16 < 16) {
    copy_both_ends<16>(out, bytes);
  } else if (size - 8 < 8) {
    copy_both_ends<8>(out, bytes);
  } else if (size != 0) {
    std::memcpy(out, bytes.data(), size);
  }
  return out + size;
}

template <std::size_t Part>
IDEM_INLINE bool same_at_both_ends(const char* own, std::string_view bytes) noexcept {
  const std::size_t last = bytes.size() - Part;
  return std::memcmp(own, bytes.data(), Part) == 0 && std::memcmp(own + last, bytes.data() + last, Part) == 0;
}

/// Whether `bytes` are also at `own`. Comparisons of a fixed size compile to a few instructions.
IDEM_INLINE bool same_bytes(const char* own, std::string_view bytes) noexcept {
  if (bytes.size() - 32 <= 32) return same_at_both_ends<32>(own, bytes);
  if (bytes.size() - 16 < 16) return same_at_both_ends<16>(own, bytes);
  if (bytes.size() - 8 < 8) return same_at_both_ends<8>(own, bytes);
  return std::string_view{own, bytes.size()} == bytes;
}

template <std::size_t Bytes>
char* put_little_endian(char* out, std::uint64_t number) noexcept {
  if constexpr (std::endian::native == std::endian::little) {
    std::memcpy(out, &number, Bytes);
  } else {
    for (std::size_t i = 0; i < Bytes; ++i) out[i] = static_cast<char>(number >> (8 * i));
  }
  return out + Bytes;
}

template <std::size_t Bytes>
std::uint64_t little_endian(const char* in) noexcept {
  std::uint64_t number = 0;
  if constexpr (std::endian::native == std::endian::little) {
    std::memcpy(&number, in, Bytes);
  } else {
    for (std::size_t i = 0; i < Bytes; ++i)
      number |= std::uint64_t{static_cast<unsigned char>(in[i])} << (8 * i);
  }
  return number;
}

/// A growing run of bytes that allocates only past `Inline`.
template <std::size_t Inline>
class Buffer {
 public:
  // User-provided, so that value-initialising a Buffer does not zero its storage.
  Buffer() noexcept {}  // NOLINT(modernize-use-equals-default)
  Buffer(const Buffer& other) { append(other.view()); }
  Buffer& operator=(const Buffer& other) {
    if (this != &other) {
      clear();
      append(other.view());
    }
    return *this;
  }
  ~Buffer() { release(); }

  /// Adds `count` bytes for the caller to fill.
  char* extend(std::size_t count) {
    if (count > capacity_ - size_) [[unlikely]]
      grow(size_ + count);
    size_ += count;
    return data_ + (size_ - count);
  }
  void append(std::string_view bytes) { copy_bytes(extend(bytes.size()), bytes); }
  void push_back(char byte) { *extend(1) = byte; }
  /// Drops everything from `end` on.
  void cut_at(const char* end) noexcept { size_ = static_cast<std::size_t>(end - data_); }
  void clear() noexcept { size_ = 0; }

  [[nodiscard]] std::string_view view() const noexcept { return {data_, size_}; }

 private:
  IDEM_APART void grow(std::size_t needed) {
    const std::size_t capacity = std::max(needed, 2 * capacity_);
    char* const larger = new char[capacity];
    std::copy_n(data_, size_, larger);
    release();
    data_ = larger;
    capacity_ = capacity;
  }
  void release() noexcept {
    if (capacity_ != Inline) [[unlikely]]
      delete[] data_;
  }

  std::array<char, Inline> inline_;
  char* data_ = inline_.data();
  std::size_t size_ = 0;
  std::size_t capacity_ = Inline;
};

inline constexpr std::size_t max_varint_bytes = 10;

/// Writes `number` as LEB128 and returns the end.
inline char* put_varint(char* out, std::uint64_t number) noexcept {
  for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
  *out++ = static_cast<char>(number);
  return out;
}

inline void append_varint(std::string& out, std::uint64_t number) {
  std::array<char, max_varint_bytes> bytes{};
  out.append(bytes.data(), static_cast<std::size_t>(put_varint(bytes.data(), number) - bytes.data()));
}

/// Appends `bytes` behind their length.
inline void append_sized(std::string& out, std::string_view bytes) {
  append_varint(out, bytes.size());
  out.append(bytes);
}

/// Takes fields off the front of stored bytes. Throws UnreadableRecord rather than read past their end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) noexcept : rest_(bytes) {}

  std::string_view bytes(std::uint64_t count) {
    if (count > rest_.size()) [[unlikely]]
      damaged();
    const std::string_view taken{rest_.data(), static_cast<std::size_t>(count)};
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::uint8_t byte() { return static_cast<std::uint8_t>(bytes(1).front()); }
  std::uint64_t varint() {
    std::uint64_t number = byte();
    if (number < 0x80) [[likely]]
      return number;
    number &= 0x7f;
    for (int shift = 7; shift < 64; shift += 7) {
      const std::uint64_t next = byte();
      number |= (next & 0x7f) << shift;
      if (next < 0x80) return number;
    }
    damaged();
  }
  std::string_view sized() { return bytes(varint()); }
  std::string_view rest() { return bytes(rest_.size()); }

  [[nodiscard]] bool empty() const noexcept { return rest_.empty(); }
  void expect_end() const {
    if (!empty()) damaged();
  }

 private:
  [[noreturn]] IDEM_COLD static void damaged() {
    throw UnreadableRecord("idem: stored bytes are damaged or of another type: their fields do not add up");
  }

  std::string_view rest_;
};

}  // namespace idem::detail
