#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include <idem/core/bytes.hpp>
#include <idem/core/fingerprint.hpp>
#include <idem/core/hash.hpp>

namespace idem::http::detail {

/// Writes content in one spelling, to be hashed. Records hold the hash, so the spelling must never change.
///
/// A sequence is its items in order, each led by a tag or a length. A set is the digest of its members,
/// sorted by name; members of one name keep their order. Since a set shrinks to its digest as it closes,
/// no byte is moved twice however deep the nesting.
class Canonical {
 public:
  /// Where a set began.
  struct Set {
    std::size_t start;
    std::size_t first_member;
  };

  void tag(char kind) { bytes_.push_back(kind); }

  void text(std::string_view value) {
    char* const length = bytes_.extend(idem::detail::max_varint_bytes + value.size());
    bytes_.cut_at(std::copy(value.begin(), value.end(), idem::detail::put_varint(length, value.size())));
  }

  void text(char kind, std::string_view value) {
    tag(kind);
    text(value);
  }

  [[nodiscard]] Set open() const noexcept { return {size(), members_.size()}; }

  /// Starts a member of the innermost open set. What is written next is its value.
  void member(std::string_view name) {
    if (members_.empty()) members_.reserve(usual_members);
    const std::size_t start = size();
    text(name);
    members_.push_back({start, size() - name.size(), size(), 0});
  }

  void close(const Set& set) {
    const std::string_view all = bytes_.view();
    const auto first = members_.begin() + static_cast<std::ptrdiff_t>(set.first_member);
    for (auto member = first; member != members_.end(); ++member)
      member->end = member + 1 == members_.end() ? all.size() : member[1].start;
    std::sort(first, members_.end(), [all](const Member& a, const Member& b) {
      const int order = a.name(all).compare(b.name(all));
      return order != 0 ? order < 0 : a.start < b.start;
    });
    sorted_.clear();
    for (auto member = first; member != members_.end(); ++member) sorted_.append(member->whole(all));
    members_.erase(first, members_.end());
    bytes_.cut_at(all.data() + set.start);
    text('{', idem::fingerprint(sorted_.view()).bytes());
  }

  [[nodiscard]] Fingerprint fingerprint() const { return idem::fingerprint(bytes_.view()); }

 private:
  struct Member {
    [[nodiscard]] std::string_view name(std::string_view all) const noexcept {
      return {all.data() + name_start, name_end - name_start};
    }
    [[nodiscard]] std::string_view whole(std::string_view all) const noexcept {
      return {all.data() + start, end - start};
    }

    std::size_t start, name_start, name_end, end;
  };

  static constexpr std::size_t usual_members = 32;

  [[nodiscard]] std::size_t size() const noexcept { return bytes_.view().size(); }

  idem::detail::Buffer<2048> bytes_;
  idem::detail::Buffer<2048> sorted_;
  std::vector<Member> members_;
};

}  // namespace idem::http::detail
