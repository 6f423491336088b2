#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include <idem/core/error.hpp>
#include <idem/core/fingerprint.hpp>
#include <idem/core/key.hpp>
#include <idem/core/time.hpp>

namespace idem {

/// A copy of any kind of string, so that a Message can be made from a temporary.
struct MessageName : std::string {
  MessageName() = default;
  template <detail::Text T>
  MessageName(const T& text) : std::string(detail::text_of(text)) {}  // NOLINT(google-explicit-constructor)
};

/// What a consumer needs to know of a delivery: `{message_id, idem::fingerprint(body)}`.
struct Message {
  /// Set by the producer, and the same each time it sends the message. A delivery tag is not.
  MessageName id;
  Fingerprint fingerprint{};
  /// Names the producer, where each numbers its own messages.
  MessageName source{};

  /// The key of the message's record. Throws InvalidArgument if the id is empty or too long.
  [[nodiscard]] Key key() const {
    if (id.empty()) throw InvalidArgument("idem: the message has no id");
    return source.empty() ? Key{id} : Key{source, id};
  }
};

/// Thrown by a handler to say that nothing took effect, and that no later attempt could do better.
class BadMessage : public Error {
 public:
  using Error::Error;
};

/// Settings of a Consumer.
struct ConsumerOptions {
  /// The most times that a handler starts for one message, over all consumers that share the store.
  std::uint64_t max_attempts = 5;
  /// `retry_after` doubles from the first pause to the longest, and is cut at random by up to half.
  Duration first_pause = std::chrono::seconds{1};
  Duration max_pause = std::chrono::minutes{5};
  /// How many messages `handle_many` claims before their turn. A crash leaves those in doubt too.
  std::size_t claim_ahead = 0;
};

}  // namespace idem
