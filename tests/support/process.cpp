#include "support/process.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string_view>

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/wait.h>

namespace idem::test {
namespace {

namespace fs = std::filesystem;

struct Account {
  uid_t user;
  gid_t group;
};

/// Only root can, or needs to, become somebody else.
std::optional<Account> account_to_become(const std::string& user) {
  if (user.empty() || geteuid() != 0) return std::nullopt;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  getpwnam_r(user.c_str(), &entry, text.data(), text.size(), &found);
  if (found == nullptr) throw std::runtime_error{"there is no user named " + user};
  return Account{entry.pw_uid, entry.pw_gid};
}

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Each name appears once, since programs disagree on which of two values counts.
std::vector<std::string> with_inherited(std::vector<std::string> variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const auto same_name = [name = inherited.substr(0, inherited.find('=') + 1)](
                               const std::string& variable) { return variable.starts_with(name); };
    if (std::ranges::none_of(variables, same_name)) variables.emplace_back(inherited);
  }
  return variables;
}

/// Starts a program in the process group `group`, or in a new one if that is zero.
pid_t spawn(std::vector<std::string> command, const ProcessOptions& options, int input, pid_t group) {
  const Descriptor log{checked(open(options.log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644), "open")};
  const std::optional<Account> account = account_to_become(options.user);
  std::vector<std::string> variables = with_inherited(options.environment);
  const std::vector<char*> arguments = null_terminated(command);
  const std::vector<char*> environment = null_terminated(variables);

  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    setpgid(0, group);
    dup2(input, STDIN_FILENO);
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    closefrom(3);  // An inherited socket would keep the test's connections open after it closes them.
    if (!account || (setgroups(0, nullptr) == 0 && setgid(account->group) == 0 &&
                     setuid(account->user) == 0 && chdir("/") == 0)) {
      execve(arguments[0], arguments.data(), environment.data());
    }
    _exit(127);
  }
  setpgid(child, group);  // In both processes, since either may run first.
  return child;
}

std::string variable_or_nothing(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

TempFolder::TempFolder(const std::string& user) {
  std::string pattern = fs::temp_directory_path() / "idem-XXXXXX";
  checked(mkdtemp(pattern.data()) != nullptr ? 0 : -1, "mkdtemp");
  path_ = pattern;
  if (const auto account = account_to_become(user)) {
    checked(chown(path_.c_str(), account->user, account->group), "chown");
  }
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string find_program(const std::string& name, const std::string& package) {
  std::string folders = variable_or_nothing("IDEM_SERVER_PATH") + ':' + variable_or_nothing("PATH");
  folders += ":/usr/sbin";
  std::error_code absent;
  for (const auto& version : fs::directory_iterator{"/usr/lib/postgresql", absent}) {
    folders += ':' + (version.path() / "bin").string();
  }
  std::istringstream list{folders};
  for (std::string folder; std::getline(list, folder, ':');) {
    const fs::path program = fs::path{folder} / name;
    if (!folder.empty() && access(program.c_str(), X_OK) == 0) return program;
  }
  throw std::runtime_error{name + " was not found: install " + package};
}

Process::Process(std::vector<std::string> command, ProcessOptions options)
    : options_{std::move(options)}, program_{command.at(0)} {
  if (options_.log.empty()) options_.log = folder_ / "log";
  checked(access(program_.c_str(), X_OK), program_.c_str());

  // The watchdog shares the child's process group, and kills it when the pipe closes, however we end.
  std::array<int, 2> ends{};
  checked(pipe(ends.data()), "pipe");
  const Descriptor watched{ends[0]};
  lifeline_ = Descriptor{ends[1]};
  watchdog_ = spawn({"/bin/sh", "-c", "read line; kill -KILL 0"}, {.log = "/dev/null"}, watched.get(), 0);

  const Descriptor no_input{checked(open("/dev/null", O_RDONLY), "open")};
  pid_ = spawn(std::move(command), options_, no_input.get(), watchdog_);
}

Process::~Process() {
  signal(options_.stop_signal);
  thaw();
  std::ignore = eventually([this] { return !running(); });
  ::kill(-watchdog_, SIGKILL);
  wait();
  waitpid(watchdog_, nullptr, 0);
}

void Process::reap(int flags) {
  int status = 0;
  if (exit_code_ || waitpid(pid_, &status, flags) != pid_ || WIFSTOPPED(status)) return;
  exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool Process::running() {
  reap(WNOHANG);
  return !exit_code_;
}

std::string Process::output() const {
  std::ostringstream text;
  text << std::ifstream{options_.log}.rdbuf();
  return text.str();
}

void Process::signal(int number) {
  if (running()) ::kill(pid_, number);  // Once reaped, the id may be another process's.
}

void Process::freeze() {
  signal(SIGSTOP);
  reap(WUNTRACED);
}

void Process::kill() {
  signal(SIGKILL);
  wait();
}

int Process::wait() {
  reap(0);
  return exit_code_.value_or(-1);
}

void Process::wait_for_port(std::uint16_t port) {
  if (eventually([&] { return !running() || connect_to(port); }) && running()) return;
  throw std::runtime_error{program_ + " did not listen on port " + std::to_string(port) + ":\n" + output()};
}

Finished run(std::vector<std::string> command, ProcessOptions options) {
  Process process{std::move(command), std::move(options)};
  return {process.wait(), process.output()};
}

std::string run_checked(const std::vector<std::string>& command, ProcessOptions options) {
  const auto [exit_code, output] = run(command, std::move(options));
  if (exit_code == 0) return output;
  throw std::runtime_error{command[0] + " ended with " + std::to_string(exit_code) + ":\n" + output};
}

}  // namespace idem::test
