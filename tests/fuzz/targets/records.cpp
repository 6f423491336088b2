#include <tuple>

#include <idem/protocol/inspect.hpp>
#include <idem/protocol/record.hpp>

#include "fuzz.hpp"

namespace idem::fuzz::records {
namespace {

using detail::Record;
using detail::State;

std::string encoded(const Record& record) {
  detail::RecordBuffer bytes;
  detail::encode(record, bytes);
  return std::string{bytes.view()};
}

bool same(const Record& a, const Record& b) {
  const auto fields = [](const Record& r) {
    return std::tie(r.state, r.owner, r.replaced, r.attempt, r.fingerprint, r.lease, r.lifetime, r.since,
                    r.holder, r.trace_id, r.operation, r.note, r.error, r.steps, r.result);
  };
  return fields(a) == fields(b);
}

bool readable(std::string_view bytes) {
  return unless<UnreadableRecord>([&] { return detail::decode(bytes); }).has_value();
}

/// The input is a record without its checksum, which no fuzzer would guess.
void check(std::string_view input) {
  readable(input);
  const Entry entry{detail::sealed(input), Version{1}, Duration{input.size()}};
  const auto record = unless<UnreadableRecord>([&] { return detail::decode(entry.value); });
  const auto info = detail::describe("key", entry);
  if (!record)
    return expect(info && info->state == RecordState::unreadable,
                  "an operator sees an unreadable record as such");

  std::string again = encoded(*record);
  expect(same(detail::decode(again), *record), "a record survives a round trip");
  expect(again.size() <= entry.value.size(), "a record is written in its shortest form");
  const detail::Seen seen{entry};
  expect(seen.remaining() >= Duration::zero() && seen.remaining() <= record->lease,
         "what is left is part of the lease");
  again.back() ^= 1;
  expect(!readable(again), "a wrong checksum is noticed");
}

std::vector<std::string> seeds() {
  std::string steps;
  detail::append_step(steps, {"charge", "ch_1"});
  std::vector<std::string> bodies;
  for (const Record& record :
       {Record{}, Record{.state = State::done, .owner = {1, 2}, .attempt = 1, .result = "paid"},
        Record{State::pending,
               {1, 2},
               {3, 4},
               300,
               "0123456789abcdef",
               std::chrono::seconds{30},
               forever,
               1'800'000'000,
               "host:1",
               "trace",
               "pay",
               "note",
               "declined",
               steps}}) {
    bodies.emplace_back(*detail::unsealed(encoded(record)));
  }
  return bodies;
}

const bool added = add_target("records", {check, seeds});

}  // namespace
}  // namespace idem::fuzz::records
