#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <idem/core/error.hpp>

namespace idem::detail {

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
  ~Buffer() = default;

  /// Adds `count` bytes for the caller to fill.
  char* extend(std::size_t count) {
    if (count > capacity_ - size_) [[unlikely]]
      grow(size_ + count);
    size_ += count;
    return data_ + (size_ - count);
  }
  void append(std::string_view bytes) { std::copy(bytes.begin(), bytes.end(), extend(bytes.size())); }
  void push_back(char byte) { *extend(1) = byte; }
  /// Drops everything from `end` on.
  void cut_at(const char* end) noexcept { size_ = static_cast<std::size_t>(end - data_); }
  void clear() noexcept { size_ = 0; }

  [[nodiscard]] std::string_view view() const noexcept { return {data_, size_}; }

 private:
  void grow(std::size_t needed) {
    std::vector<char> larger(std::max(needed, 2 * capacity_));
    std::copy_n(data_, size_, larger.data());
    heap_ = std::move(larger);
    data_ = heap_.data();
    capacity_ = heap_.size();
  }

  std::array<char, Inline> inline_;
  std::vector<char> heap_;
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

/// Appends `bytes` behind their length.
inline void append_sized(std::string& out, std::string_view bytes) {
  std::array<char, max_varint_bytes> length{};
  out.append(length.data(), put_varint(length.data(), bytes.size())).append(bytes);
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
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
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
  [[noreturn]] static void damaged() {
    throw UnreadableRecord("idem: stored bytes are damaged or of another type: their fields do not add up");
  }

  std::string_view rest_;
};

}  // namespace idem::detail
