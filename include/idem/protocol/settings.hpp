#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <idem/core/key.hpp>
#include <idem/protocol/event.hpp>
#include <idem/protocol/options.hpp>
#include <idem/store/in_place.hpp>

namespace idem::detail {

/// The first part of a stored key, which keeps policies with the same scope apart.
namespace kind {
inline constexpr std::string_view request = "req";
inline constexpr std::string_view dedup = "dup";
inline constexpr std::string_view token = "tok";
inline constexpr std::string_view code = "code";
inline constexpr std::string_view versioned = "ver";
inline constexpr std::string_view lock = "lock";
}  // namespace kind

[[noreturn]] IDEM_COLD inline void refuse_span(std::string_view option, std::string_view rule) {
  throw InvalidArgument(fmt::format("idem: {} must {}", option, rule));
}

[[noreturn]] IDEM_COLD inline void refuse_size(std::string_view what, std::size_t bytes, std::size_t limit) {
  throw InvalidArgument(fmt::format("idem: {} is too long: {} bytes; the limit is {}", what, bytes, limit));
}

inline void require_positive(std::string_view option, Duration span) {
  if (span <= Duration::zero()) refuse_span(option, "be positive");
}

inline void require_not_negative(std::string_view option, Duration span) {
  if (span < Duration::zero()) refuse_span(option, "not be negative");
}

inline void require_at_most(std::string_view what, std::size_t bytes, std::size_t limit) {
  if (bytes > limit) refuse_size(what, bytes, limit);
}

IDEM_INLINE void check_options(const CallOptions& call) {
  require_at_most("the trace id", call.trace_id.size(), max_label_bytes);
  require_at_most("the operation", call.operation.size(), max_label_bytes);
  require_at_most("the note", call.note.size(), max_label_bytes);
  if (call.wait) require_not_negative("wait", *call.wait);
}

inline Key corner_of(std::string_view kind, std::string_view scope) {
  if (scope.empty()) throw InvalidArgument("idem: the scope is empty");
  require_at_most("the scope", scope.size(), max_scope_bytes);
  return {kind, scope};
}

/// One policy's checked options, and its corner of the store.
struct Settings : Options {
  Settings(std::string_view kind, std::string_view scope, Options options)
      : Options(std::move(options)),
        must_be_issued(kind == kind::token),
        is_lock(kind == kind::lock),
        corner(corner_of(kind, scope)) {
    require_positive("retention", retention);
    require_positive("lease", lease);
    require_not_negative("wait", wait);
    lease = std::min(lease, longest_span);
    prefix = to_string(corner) + part_separator;
    report = {std::string{scope}, prefix.size(), std::exchange(on_event, nullptr)};
  }

  /// How long a pending record lives. A claim must outlive its lease, or a crash would turn into a silent
  /// second run; a lock must not, as it is free once its holder is gone.
  [[nodiscard]] Duration pending_lifetime(Duration length) const noexcept {
    return is_lock ? length : plus(length, retention);
  }

  /// The stored form of `key`, which must outlive it.
  [[nodiscard]] SplitKey locate(const Key& key) const noexcept {
    static_assert(2 + max_key_parts <= KeyHash::most_parts);
    SplitKey located{prefix, key.str(), corner.hash_};
    located.hash.add(key.hash_, key.parts_);
    return located;
  }

  bool must_be_issued;
  bool is_lock;
  /// The first two parts of every stored key, and their text with the separator that follows.
  Key corner;
  std::string prefix;
  Reporter report;
};

/// A key as the store sees it.
class StoredKey {
 public:
  IDEM_INLINE StoredKey(const Settings& settings, const Key& key) {
    const auto [prefix, rest, hash] = settings.locate(key);
    copy_bytes(copy_bytes(text_.extend(prefix.size() + rest.size()), prefix), rest);
    hashed_ = {text_.view(), hash};
  }

  StoredKey(const StoredKey& other) : text_(other.text_), hashed_{text_.view(), other.hashed_.hash} {}
  StoredKey& operator=(const StoredKey&) = delete;
  ~StoredKey() = default;

  friend bool operator==(const StoredKey& a, const StoredKey& b) noexcept {
    return a.text_.view() == b.text_.view();
  }
  [[nodiscard]] const HashedKey& hashed() const noexcept { return hashed_; }
  [[nodiscard]] SplitKey split(const Settings& settings) const noexcept {
    return {settings.prefix, hashed_.text.substr(settings.prefix.size()), hashed_.hash};
  }
  operator std::string_view() const noexcept { return text_.view(); }  // NOLINT(google-explicit-constructor)

 private:
  Buffer<128> text_;
  HashedKey hashed_;
};

}  // namespace idem::detail
