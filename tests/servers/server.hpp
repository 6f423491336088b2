#pragma once

#include <cstdint>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "support/process.hpp"

namespace idem::test {

/// What the database servers have in common: a folder, a port that lasts across restarts, and a process.
class Server {
 public:
  /// Every server has a user "app" with this password, who owns the database "shop".
  static constexpr const char* password = "open-sesame";

  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] const TempFolder& folder() const { return folder_; }

  /// What it has logged since it last started.
  [[nodiscard]] std::string log() const { return process_->output(); }

  /// Returns once the server takes queries.
  void start() {
    Process& process = process_.emplace(command_, ProcessOptions{.user = user, .stop_signal = crash_signal_});
    process.wait_for_port(port_);
    if (!eventually([&] { return !process.running() || run(probe_).exit_code == 0; }) || !process.running()) {
      throw std::runtime_error{command_[0] + " did not get ready:\n" + process.output()};
    }
  }

  /// Ends the server as a crash would, with no checkpoint.
  void kill() { process_.reset(); }

  void restart() {
    kill();
    start();
  }

  /// Connections stay open and get no answer until `thaw`.
  void freeze() {
    process_->freeze();
    signal_children(SIGSTOP);
  }

  void thaw() {
    signal_children(SIGCONT);
    process_->thaw();
  }

 protected:
  static constexpr const char* user = "nobody";

  explicit Server(int crash_signal) : crash_signal_{crash_signal} {}
  ~Server() {
    if (process_) thaw();
  }

  /// `probe` is a command that succeeds once the server is ready.
  void launch(std::vector<std::string> command, std::vector<std::string> probe) {
    command_ = std::move(command);
    probe_ = std::move(probe);
    start();
  }

 private:
  /// PostgreSQL serves each connection from a child process.
  void signal_children(int number) {
    const std::string parent = std::to_string(process_->pid());
    std::istringstream children{run({find_program("ps", "procps"), "-o", "pid=", "--ppid", parent}).output};
    for (pid_t child = 0; children >> child;) ::kill(child, number);
  }

  TempFolder folder_{user};
  std::uint16_t port_ = free_port();
  int crash_signal_;
  std::vector<std::string> command_;
  std::vector<std::string> probe_;
  std::optional<Process> process_;
};

}  // namespace idem::test
