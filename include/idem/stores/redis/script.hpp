#pragma once

// The stored format, the one script that reads and writes it, and the meaning of the script's replies.
//
// A stored value is "idem1", the version and the time of the write (16 digits each, in the server's
// microseconds), then the entry's bytes.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <openssl/evp.h>

#include <idem/core/text.hpp>
#include <idem/stores/redis/operation.hpp>

namespace idem::redis::detail {

inline constexpr std::string_view value_mark = "idem1";
inline constexpr std::size_t number_digits = 16;
inline constexpr std::size_t header_bytes = value_mark.size() + 2 * number_digits;

/// Serves any number of operations with one TIME and one MGET, so a replay costs the server next to nothing.
/// ARGV holds each key's value; then a count, a condition and a ttl for each run of keys that share those
/// two; then a flag that says that WAIT follows. A condition is how the stored value must start, "absent", or
/// empty for a read; a ttl is in milliseconds, or empty. The reply holds, for each key, the new version, the
/// value found, 0 for none, -1 for a key of another type, or an error; then the time.
///
/// It has no "#!lua" line, which would have a full server refuse even the replays.
inline constexpr std::string_view script = R"lua(
local KEYS, ARGV, try, sub = KEYS, ARGV, redis.pcall, string.sub
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local answers = redis.call('MGET', unpack(KEYS))
local written, last, stamp, seen = {}, 0
for run = #KEYS + 1, #ARGV - 1, 3 do
  local first, condition, ttl, version, header = last + 1, ARGV[run + 1], ARGV[run + 2]
  last = last + ARGV[run]
  for i = first, last do
    local key = KEYS[i]
    local old = written[key] or answers[i]
    if not old and condition == 'absent' or old and #condition == 21 and sub(old, 1, 21) == condition then
      if not header then
        stamp = stamp or string.format('%016.0f', now)
        version = old and math.max(now, sub(condition, 6) + 1) or now
        header = 'idem1' .. (version == now and stamp or string.format('%016.0f', version)) .. stamp
      end
      local new, reply = header .. ARGV[i]
      -- MGET shows a key of another type as missing; NX keeps it from being overwritten.
      if ttl == '' then reply = try('SET', key, new, old and 'XX' or 'NX')
      elseif old then reply = try('SET', key, new, 'PX', ttl)
      else reply = try('SET', key, new, 'NX', 'PX', ttl) end
      if reply and reply.ok then written[key], answers[i] = new, version else answers[i] = reply or -1 end
    elseif old then
      answers[i] = old
      if not seen and sub(old, 1, 5) == 'idem1' then seen = key end
    else
      answers[i] = try('EXISTS', key) == 1 and -1 or 0
    end
  end
end
-- WAIT vouches only for what came before this connection's last write. To cover the values that were read,
-- set an expiry again: that is a write which changes nothing, and which a full server accepts.
if seen and ARGV[#ARGV] == 'wait' and not next(written) then
  local left = redis.call('PTTL', seen)
  local reply = try('PEXPIRE', seen, left == -1 and '999999999999' or string.format('%.0f', left))
  if type(reply) == 'table' then return reply end
  if left == -1 then redis.call('PERSIST', seen) end
end
answers[#KEYS + 1] = now
return answers
)lua";

/// The name by which servers cache the script.
inline std::string script_digest() {
  std::array<unsigned char, 20> digest{};
  EVP_Digest(script.data(), script.size(), digest.data(), nullptr, EVP_sha1(), nullptr);
  return idem::detail::hex(std::string{digest.begin(), digest.end()});
}

inline Operation read_of(std::string_view prefix, std::string_view key) {
  Operation operation;
  operation.key.reserve(prefix.size() + key.size());
  operation.key.append(prefix).append(key);
  return operation;
}

inline Operation write_of(std::string_view prefix, const Write& write) {
  Operation operation = read_of(prefix, write.key);
  operation.expected = write.expected;
  operation.ttl = write.ttl;
  if (!write.value.empty()) operation.value = write.value;
  return operation;
}

/// Adds the script's arguments for `operations` to `command`. `texts` keeps those that have to be spelled.
inline void add_arguments(RedisCommand& command, Operations operations, bool waiting,
                          std::deque<std::string>& texts) {
  const auto add = [&](std::string text) { command.emplace_back(texts.emplace_back(std::move(text))); };
  command.reserve(command.size() + 5 * operations.size() + 2);
  add(std::to_string(operations.size()));
  for (const Operation* operation : operations) command.emplace_back(operation->key);
  for (const Operation* operation : operations) command.emplace_back(operation->value);
  for (auto run = operations.begin(); run != operations.end();) {
    const std::optional<Version> expected = (*run)->expected;
    const Duration ttl = (*run)->ttl;
    const auto end = std::find_if(run, operations.end(), [&](const Operation* other) {
      return other->expected != expected || other->ttl != ttl;
    });
    add(std::to_string(end - std::exchange(run, end)));
    add(!expected             ? ""
        : *expected == absent ? "absent"
                              : fmt::format("{}{:016}", value_mark, expected->number()));
    add(ttl > idem::detail::longest_span ? "" : std::to_string(whole_milliseconds(ttl)));
  }
  command.emplace_back(waiting ? "wait" : "");
}

/// The entry in a stored value, unless the value is not idem's.
inline std::optional<Entry> decode_entry(std::string_view stored, Duration now) {
  if (stored.size() < header_bytes || !stored.starts_with(value_mark)) return std::nullopt;
  const auto number = [&](std::size_t index) {
    const std::string_view digits = stored.substr(value_mark.size() + index * number_digits, number_digits);
    return idem::detail::parse_number<std::uint64_t>(digits).value_or(0);
  };
  const Version version{number(0)};
  const Duration written{number(1)};
  if (version == absent || written == Duration::zero()) return std::nullopt;
  return Entry{std::string{stored.substr(header_bytes)}, version, std::max(now - written, Duration::zero())};
}

/// Reads "MOVED <slot> <host>:<port>" and "ASK ...". An empty host is the answering node's own.
inline std::optional<Redirect> redirect_in(const redisReply& error) {
  const std::string_view code = code_of(error);
  if (code != "MOVED" && code != "ASK") return std::nullopt;
  const std::string_view address = text_of(error).substr(text_of(error).rfind(' ') + 1);
  const auto colon = address.rfind(':');
  const auto port = idem::detail::parse_number<std::uint16_t>(address.substr(colon + 1));
  if (colon == std::string_view::npos || !port || *port == 0) return std::nullopt;
  return Redirect{{std::string{address.substr(0, colon)}, *port}, code == "ASK"};
}

/// Notes an error that came in place of `operation`'s answer. `unwritten` says that the error itself is known
/// to have prevented the write; otherwise only its code can tell, since a script that fails keeps its writes.
inline void note_error(Operation& operation, const redisReply& error, const Link& link, bool unwritten) {
  using Kind = Failure::Kind;
  const std::string_view code = code_of(error);
  operation.redirect = redirect_in(error);
  Kind kind = unwritten || !operation.is_write() ? Kind::lasting : Kind::unknown;
  if (code == "NOPERM" || code == "NOAUTH" || code == "MISCONF") kind = Kind::lasting;
  if (code == "OOM") kind = Kind::full;
  if (operation.redirect || is_passing(error) || code == "NOSCRIPT" || code == "CROSSSLOT")
    kind = Kind::passing;
  operation.failure = {
      kind, fmt::format("{} {}: {}", link.name(), kind == Kind::full ? "is full" : "answered", error.str)};
}

inline void note_answer(Operation& operation, const redisReply& answer, Duration now, const Link& link) {
  if (is_error(answer)) return note_error(operation, answer, link, true);
  if (answer.type == REDIS_REPLY_INTEGER && answer.integer >= 0) {
    operation.result.version = Version{static_cast<std::uint64_t>(answer.integer)};
    return;
  }
  operation.result.current = decode_entry(text_of(answer), now);
  if (operation.result.current) return;
  operation.failure = {Failure::Kind::lasting,
                       fmt::format("{} holds a foreign value under {}: remove it, or choose another "
                                   "RedisOptions::prefix",
                                   link.name(), operation.key)};
}

/// Gives each of one script call's operations its result or failure.
inline void note_reply(Operations operations, const redisReply& reply, const Link& link) {
  const auto answers = members_of(reply);
  for (std::size_t i = 0; i < operations.size(); ++i) {
    if (is_error(reply)) {
      note_error(*operations[i], reply, link, false);
    } else if (answers.size() == operations.size() + 1) {
      note_answer(*operations[i], *answers[i], Duration{answers.back()->integer}, link);
    } else {
      operations[i]->failure = {Failure::Kind::unknown,
                                link.name() + " gave a reply that is not the script's"};
    }
  }
}

}  // namespace idem::redis::detail
