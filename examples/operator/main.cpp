// Lists, shows and settles the records of a RequestIdRegistry in a SQL store.

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <idem/idem.hpp>
#include <idem/stores/mysql.hpp>
#include <idem/stores/postgres.hpp>
#include <idem/stores/sqlite.hpp>

namespace {

constexpr std::string_view usage = R"(usage: idem_operator SCOPE COMMAND
  list                      the records that are processing, in doubt, failed or unreadable
  show KEY                  one record
  resolve KEY done RESULT   a key in doubt took effect: duplicates replay the text RESULT
  resolve KEY not-done      it did not, and no longer can: the next call runs
  forget KEY                drop the record, whatever its state: the next call runs
Write KEY as `list` prints it. The environment says the rest:
  IDEM_DATABASE             a SQLite file, or a postgresql:// or mysql:// URL
  IDEM_TABLE                the store's table (idem_records)
  IDEM_RETENTION_HOURS      how long a resolved record is kept (24)
)";

/// The database comes from the environment, because other users of a host can read its command lines.
std::string setting(const char* name, std::string_view fallback = {}) {
  const char* const value = std::getenv(name);
  return std::string{value != nullptr ? value : fallback};
}

idem::AnyStore open_store(const std::string& database) {
  const idem::SqlOptions options{.table = setting("IDEM_TABLE", idem::default_table)};
  if (database.contains("://")) {
    if (database.starts_with("postgres")) return idem::PostgresStore{database, options};
    return idem::MysqlStore{database, options};
  }
  // A new, empty file would say that all is well.
  if (!std::filesystem::exists(database))
    throw idem::InvalidArgument("IDEM_DATABASE names no file and no URL");
  return idem::SqliteStore{database, options};
}

/// Notes and errors hold users' text, which must not reach the terminal as control codes.
std::string printable(std::string text) {
  for (char& byte : text) {
    if (static_cast<unsigned char>(byte) < ' ' || byte == '\x7f') byte = '?';
  }
  return text;
}

int list(const idem::RequestIdRegistry<>& registry) {
  using enum idem::RecordState;
  const idem::ListFilter unfinished{.states = {processing, in_doubt, failed, unreadable}};
  const std::vector<idem::RecordInfo> records = registry.list(unfinished);
  for (const idem::RecordInfo& record : records) {
    fmt::print("{}\t{}\t{}\n", record.key, record.state,
               std::chrono::floor<std::chrono::seconds>(record.age));
  }
  if (records.size() == unfinished.limit) fmt::print(stderr, "stopped at {} records\n", unfinished.limit);
  return 0;
}

int verdict(bool succeeded, std::string_view otherwise) {
  if (!succeeded) fmt::print(stderr, "{}\n", otherwise);
  return succeeded ? 0 : 1;
}

int show(const idem::RequestIdRegistry<>& registry, const idem::Key& key) {
  const auto record = registry.inspect(key);
  if (!record) return verdict(false, "the key has no record");
  const auto line = [](std::string_view name, const auto& value) {
    if (const std::string text = fmt::format("{}", value); !text.empty())
      fmt::print("{:<13}{}\n", name, printable(text));
  };
  line("state", record->state);
  line("attempts", record->attempts);
  line("written", fmt::format("{} ago", std::chrono::floor<std::chrono::seconds>(record->age)));
  line("operation", record->operation);
  line("note", record->note);
  line("holder", record->holder);
  line("trace id", record->trace_id);
  line("steps", fmt::format("{}", fmt::join(record->steps, ", ")));
  line("last error", record->last_error);
  line("result bytes", record->result_bytes);
  return 0;
}

int run(std::span<const std::string> words) {
  const auto is = [&](std::string_view command, std::size_t count) {
    return words.size() == count && words[1] == command;
  };
  const auto registry = [&] {
    const std::chrono::hours retention{std::stoi(setting("IDEM_RETENTION_HOURS", "24"))};
    return idem::RequestIdRegistry<>{
        open_store(setting("IDEM_DATABASE")), words[0], {.retention = retention}};
  };
  const auto key = [&] { return idem::Key::parse(words[2]); };

  if (is("list", 2)) return list(registry());
  if (is("show", 3)) return show(registry(), key());
  if (is("forget", 3)) return verdict(registry().forget(key()), "the key has no record");
  if (is("resolve", 5) && words[3] == "done")
    return verdict(registry().resolve(key(), idem::Done{words[4]}), "the key is not in doubt");
  if (is("resolve", 4) && words[3] == "not-done")
    return verdict(registry().resolve(key(), idem::NotDone{}), "the key is not in doubt");
  fmt::print(stderr, "{}", usage);
  return 2;
}

}  // namespace

int main(int count, char** arguments) try {
  return run(std::vector<std::string>{arguments + 1, arguments + count});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
