#include <memory>
#include <string>
#include <vector>

#include <idem/stores/sqlite.hpp>

#include "inbox.hpp"
#include "support/process.hpp"

namespace idem::test {
namespace {

/// Runs `sql`, and gives the first cell of each row, joined.
std::string run_sql(sqlite3* db, const std::string& sql) {
  std::string cells;
  const auto append = [](void* out, int, char** row, char**) {
    *static_cast<std::string*>(out) += row[0];
    return 0;
  };
  if (sqlite3_exec(db, sql.c_str(), append, &cells, nullptr) != SQLITE_OK)
    throw std::runtime_error{sqlite3_errmsg(db)};
  return cells;
}

struct Books {
  Books() {
    sqlite3* opened = nullptr;
    sqlite3_open((folder / "books.db").c_str(), &opened);
    outside.reset(opened);
    run_sql(opened, "CREATE TABLE entries (id)");
  }

  /// Writes an entry, and then ends as its id says.
  static void book(sqlite3* db, std::string_view id) {
    run_sql(db, fmt::format("INSERT INTO entries VALUES ('{}')", id));
    if (id.starts_with("fails")) throw Declined{};
    if (id == "bad") throw BadMessage{"garbled"};
  }

  [[nodiscard]] std::string book_all(std::span<const Message> messages) const {
    return reasons_of(
        credits.transact_many(messages, [&](std::size_t i, auto& tx) { book(tx.native(), messages[i].id); }));
  }

  /// What has been committed.
  [[nodiscard]] std::string entries() const { return run_sql(outside.get(), "SELECT id FROM entries"); }

  TempFolder folder;
  SqliteStore store{folder / "books.db"};
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> outside{nullptr, sqlite3_close};
  Consumer<SqliteStore> credits{DedupKey{store, "credits"}, {.max_attempts = 2}};
};

}  // namespace

TEST_CASE_METHOD(Books, "a message's writes commit with its record, or not at all") {
  const auto deliver = [&](const std::string& id) {
    const std::string& body = id;
    const idem::Disposition answer =
        credits.transact({id, idem::fingerprint(body)}, [&](auto& tx) { book(tx.native(), body); });
    return to_string(answer);
  };
  CHECK(deliver("a") == "acknowledge: executed");
  CHECK(deliver("a") == "acknowledge: duplicate");
  CHECK(deliver("fails") == R"(retry_later: failed: "declined")");
  CHECK(deliver("fails") == R"(dead_letter: too_many_attempts: "declined")");
  CHECK(deliver("fails") == R"(dead_letter: too_many_attempts: "declined")");
  CHECK(deliver("bad") == R"(dead_letter: bad_message: "garbled")");
  CHECK(entries() == "a");
}

TEST_CASE_METHOD(Books, "in a shared transaction, a failure undoes only its own message") {
  const auto messages = messages_named({"fails-1", "", "a", "fails-2", "b", "bad", "", "b", "c"});
  CHECK(book_all(messages) ==
        "failed unusable_id executed failed executed bad_message unusable_id duplicate executed");
  CHECK(entries() == "abc");
  CHECK(book_all(messages_named({"a", "d", "fails-2", "fails-2", "b", "e", "d"})) ==
        "duplicate executed too_many_attempts too_many_attempts duplicate executed duplicate");
  CHECK(entries() == "abcde");
}

TEST_CASE_METHOD(Books, "a batch commits in groups") {
  constexpr std::size_t group = Consumer<SqliteStore>::messages_per_transaction;
  std::vector<std::string> ids(2 * group + 1);
  std::vector<Message> messages;
  messages.reserve(ids.size());
  for (std::string& id : ids) messages.push_back({id = std::to_string(messages.size())});
  const auto answers = credits.transact_many(messages, [&](std::size_t i, auto& tx) {
    CHECK(entries().size() == i / group * group);
    book(tx.native(), "x");
  });
  CHECK(answers.size() == ids.size());
  CHECK(entries().size() == ids.size());
}

TEST_CASE_METHOD(Books, "a message that ends the shared transaction holds up no other") {
  const auto messages = messages_named({"a", "b", "c", "d"});
  const std::size_t culprit = GENERATE(0U, 2U, 3U);
  const auto answers = credits.transact_many(messages, [&](std::size_t i, auto& tx) {
    book(tx.native(), messages[i].id);
    // As a constraint with ON CONFLICT ROLLBACK does.
    if (i == culprit) run_sql(tx.native(), "ROLLBACK; SELECT * FROM gone");
  });
  for (std::size_t i = 0; i < messages.size(); ++i)
    CHECK(answers.at(i).action() == (i == culprit ? Action::retry_later : Action::acknowledge));
  CHECK(entries() == std::string{"abcd"}.erase(culprit, 1));
}

}  // namespace idem::test
