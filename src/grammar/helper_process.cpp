#include "grammar/helper_process.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/stopwatch.h"
#include "base/transfer.h"

namespace weft {
namespace {

constexpr const char* kHelperArgument = "--grammar-helper";
constexpr int kRefusedStatus = 3;  // The output is the reason.
constexpr int kHelperNiceness = 5;
constexpr rlim_t kHelperStackBytes = rlim_t{8} << 20;
constexpr std::chrono::milliseconds kWatchInterval{3};

bool program_can_help = false;

[[noreturn]] void throw_system_error(int code) {
  throw std::system_error(code, std::generic_category(), "cannot run the grammar compiler");
}

void write_whole(int file, std::string_view bytes) {
  if (const auto error = transfer_fully(pwrite, file, std::span(bytes), 0))
    throw_system_error(error.value());
}

size_t size_of_file(int file) {
  const off_t size = lseek(file, 0, SEEK_END);
  if (size < 0) throw_system_error(errno);
  return size;
}

std::string read_whole(int file) {
  std::string bytes(size_of_file(file), '\0');
  if (const auto error = transfer_fully(pread, file, std::span(bytes), 0))
    throw_system_error(error.value());
  return bytes;
}

// Unlike a pipe, it makes neither side wait for the other.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("weft-grammar", MFD_CLOEXEC)) {
    if (descriptor_ < 0) throw_system_error(errno);
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

class HelperProcess {
 public:
  HelperProcess(const MemoryFile& input, const MemoryFile& output) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output.descriptor(), STDOUT_FILENO);
    // It must not keep a client's socket open.
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    std::string name = "weft";
    std::string argument = kHelperArgument;
    char* const arguments[] = {name.data(), argument.data(), nullptr};
    const int error = posix_spawn(&id_, "/proc/self/exe", &files, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) throw_system_error(error);
  }
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;

  ~HelperProcess() {
    if (has_ended()) return;
    kill(id_, SIGKILL);
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  bool has_ended() {
    has_ended_ = has_ended_ || waitpid(id_, &status_, WNOHANG) != 0;
    return has_ended_;
  }

  bool exited_with(int code) const { return WIFEXITED(status_) && WEXITSTATUS(status_) == code; }

  // Watched from outside, because a limit on address space would stop a sanitizer from starting.
  size_t resident_bytes() const {
    size_t all_pages = 0;
    size_t resident_pages = 0;
    std::ifstream(fmt::format("/proc/{}/statm", id_)) >> all_pages >> resident_pages;
    return resident_pages * sysconf(_SC_PAGESIZE);
  }

 private:
  pid_t id_ = 0;
  int status_ = -1;
  bool has_ended_ = false;
};

void lower_limit(int resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

void confine_helper() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // These may be sent to the server's whole group, and the server finishes its requests first.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  lower_limit(RLIMIT_CORE, 0);
  lower_limit(RLIMIT_STACK, kHelperStackBytes);
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kHelperNiceness);
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // If memory runs out, it goes first.
}

}  // namespace

void become_helper_if_asked(int argc, char** argv, HelperWork work) {
  program_can_help = true;
  if (argc != 2 || std::string_view(argv[1]) != kHelperArgument) return;
  confine_helper();
  try {
    write_whole(STDOUT_FILENO, work(read_whole(STDIN_FILENO)));
    _exit(0);
  } catch (const std::exception& error) {
    const std::string_view reason = error.what();
    _exit(write(STDOUT_FILENO, reason.data(), reason.size()) > 0 ? kRefusedStatus : 1);
  }
}

std::string run_helper(std::string_view input, const GrammarLimits& limits,
                       const std::function<bool()>& is_abandoned) {
  WEFT_ASSERT(program_can_help);
  const MemoryFile input_file;
  const MemoryFile output_file;
  write_whole(input_file.descriptor(), input);

  HelperProcess helper(input_file, output_file);
  for (const Stopwatch watch; !helper.has_ended(); std::this_thread::sleep_for(kWatchInterval)) {
    if (is_abandoned && is_abandoned()) fail("the grammar is no longer wanted");
    if (watch.seconds() > limits.compile_seconds) {
      fail("the grammar is too complex: compiling it takes more than {} seconds",
           limits.compile_seconds);
    }
    if (helper.resident_bytes() > limits.compile_bytes) {
      fail("the grammar is too complex: compiling it takes more than {} MiB",
           limits.compile_bytes >> 20);
    }
  }
  if (helper.exited_with(kRefusedStatus)) fail("{}", read_whole(output_file.descriptor()));
  if (!helper.exited_with(0)) {
    fail("the grammar is too complex: the compiler crashed on it, as it does on very deep nesting");
  }
  if (size_of_file(output_file.descriptor()) > limits.compiled_bytes) {
    fail("the grammar is too complex: its tables take more than {} MiB",
         limits.compiled_bytes >> 20);
  }
  return read_whole(output_file.descriptor());
}

}  // namespace weft
