#pragma once

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "support/descriptor.hpp"
#include "support/eventually.hpp"
#include "support/loopback.hpp"

namespace idem::test {

/// A new folder, removed with its contents.
class TempFolder {
 public:
  /// When the tests run as root, the folder is given to `user`.
  explicit TempFolder(const std::string& user = "");
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// The full path of a program, from IDEM_SERVER_PATH, PATH or where Debian keeps servers, in that order.
/// Throws, naming `package`, if there is none.
std::string find_program(const std::string& name, const std::string& package);

struct ProcessOptions {
  std::filesystem::path log{};             ///< Output is appended here. By default, to a temporary file.
  std::string user{};                      ///< Whom to run as when the tests run as root, such as "nobody".
  std::vector<std::string> environment{};  ///< NAME=value pairs to add or replace.
  int stop_signal = SIGKILL;               ///< What the destructor sends.
};

/// A child process. It ends with this object, and also if the test itself is killed.
class Process {
 public:
  /// `command[0]` is the program's path.
  explicit Process(std::vector<std::string> command, ProcessOptions options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running();
  /// Standard output and error so far.
  [[nodiscard]] std::string output() const;

  void signal(int number);
  /// Returns once the process has stopped.
  void freeze();
  void thaw() { signal(SIGCONT); }
  /// Sends SIGKILL and waits.
  void kill();
  /// The exit code, or 128 plus the signal that ended it.
  int wait();
  /// Throws, with the output, if the process ends or never accepts a connection on `port`.
  void wait_for_port(std::uint16_t port);

 private:
  void reap(int flags);

  TempFolder folder_;
  ProcessOptions options_;
  std::string program_;
  Descriptor lifeline_;
  pid_t watchdog_ = 0;
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

struct Finished {
  int exit_code;
  std::string output;
};

/// Runs a command to its end.
Finished run(std::vector<std::string> command, ProcessOptions options = {});

/// Runs a command and gives its output. Throws, with the output, if it fails.
std::string run_checked(const std::vector<std::string>& command, ProcessOptions options = {});

}  // namespace idem::test
