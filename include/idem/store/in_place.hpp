#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include <idem/core/key_hash.hpp>
#include <idem/core/seal.hpp>
#include <idem/store/store.hpp>

namespace idem::detail {

/// An entry where it lies, while its store keeps it locked.
struct EntryView {
  [[nodiscard]] IDEM_APART Entry copy() const {
    return {bare ? sealed(value) : std::string{value}, version, age};
  }

  std::string_view value;
  Version version;
  Duration age{};
  /// The value is a body that `exchange` wrote. It has never left the process, so it is sealed only if it
  /// does.
  bool bare = false;
};

/// The exchanger that makes a conditional write.
struct Conditional {
  const Write* operator()(const EntryView* entry) const {
    if ((entry != nullptr ? entry->version : absent) == write.expected) return &write;
    if (entry != nullptr && conflict != nullptr) *conflict = entry->copy();
    return nullptr;
  }

  const Write& write;
  /// Where to copy an entry that is in the way, if anywhere.
  std::optional<Entry>* conflict = nullptr;
};

/// A reference to a function from a key's entry, or null, to the write to make, or null.
class Exchanger {
 public:
  template <std::invocable<const EntryView*> F>
  explicit Exchanger(const F& function) noexcept : function_(&function), call_(call<F>) {}

  const Write* operator()(const EntryView* entry) const { return call_(function_, entry); }

 private:
  template <class F>
  IDEM_FLATTEN static const Write* call(const void* function, const EntryView* entry) {
    return (*static_cast<const F*>(function))(entry);
  }

  const void* function_;
  const Write* (*call_)(const void*, const EntryView*);
};

/// A key, with its hash if that is known.
struct HashedKey {
  std::string_view text;
  mutable KeyHash hash{};
};

/// The same in two pieces, which spares a look the copy that would join them.
struct SplitKey {
  [[nodiscard]] IDEM_APART std::string joined() const { return std::string{prefix}.append(rest); }

  std::string_view prefix;
  std::string_view rest;
  KeyHash hash{};
};

/// A store in this process can do without the guess, the copy and the seal of a conditional write.
/// `exchange(key, exchanger, tail)` locks the key, asks the exchanger (perhaps more than once), and stores
/// the body that it gives, followed by `tail`. Neither may view the entry. It returns the new version, or
/// `absent` if it was given none. If it throws, it wrote nothing. `look(key, exchanger)` asks it once, and
/// writes nothing.
template <class S>
concept InPlaceStore =
    Store<S> && std::is_final_v<S> && requires(S& store, const HashedKey& key, Exchanger exchanger) {
      { store.exchange(key, exchanger, key.text) } -> std::same_as<Version>;
      store.look(SplitKey{}, exchanger);
    };

}  // namespace idem::detail
