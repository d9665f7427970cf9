#include "line_files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "terminal.h"

namespace weft::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kReadBytes = size_t{1} << 16;
constexpr int kPipeWaitMilliseconds = 100;

struct stat status_of(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return status;
}

// A file must not take the number of a closed standard stream, or the log could end up in it.
int open_above_streams(const std::string& path, int flags) {
  const int file = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (file < 0 || file > STDERR_FILENO) return file;
  const int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(file);
  return moved;
}

bool nothing_is_named(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) != 0 && errno == ENOENT;
}

}  // namespace

bool Descriptor::close() {
  return number_ <= STDERR_FILENO || ::close(std::exchange(number_, -1)) == 0;
}

LineReader::LineReader(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? STDIN_FILENO : open_above_streams(path, O_RDONLY)) {
  if (descriptor() < 0) fail("cannot read {}: {}", name_, std::strerror(errno));
  if (path == "-" && isatty(STDIN_FILENO)) fail("no requests were given; use -i FILE or a pipe");
  if (const struct stat status = status_of(descriptor()); S_ISREG(status.st_mode)) {
    size_ = status.st_size;
  }
  while (buffer_.size() < 2 && !is_drained_) read_more(kPipeWaitMilliseconds);
  if (buffer_.starts_with("\xff\xfe") || buffer_.starts_with("\xfe\xff") ||
      buffer_.find('\0') < 2) {
    fail("{} looks like UTF-16 or binary data; save it as UTF-8", name_);
  }
}

std::optional<LineReader::Line> LineReader::next(bool may_wait) {
  if (std::optional<Line> line = take_line()) return line;
  if (is_drained_) return std::nullopt;
  read_more(may_wait ? kPipeWaitMilliseconds : 0);
  return take_line();
}

void LineReader::read_more(int wait_milliseconds) {
  pollfd input{.fd = descriptor(), .events = POLLIN};
  if (poll(&input, 1, wait_milliseconds) <= 0) return;
  char chunk[kReadBytes];
  const ssize_t count = read(descriptor(), chunk, sizeof chunk);
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return;
  if (count < 0) fail("cannot read {}: {}", name_, std::strerror(errno));
  buffer_.erase(0, std::exchange(start_, 0));
  buffer_.append(chunk, count);
  is_drained_ = count == 0;
  if (is_drained_) buffer_ += '\n';  // The last line may lack its own.
}

std::optional<LineReader::Line> LineReader::take_line() {
  std::string& text = partial_.text;
  while (start_ < buffer_.size()) {
    const size_t end = std::min(buffer_.find('\n', start_), buffer_.size());
    partial_.is_too_long |= text.size() + (end - start_) > kMaxLineBytes;
    if (!partial_.is_too_long) text.append(buffer_, start_, end - start_);
    const size_t next_start = std::min(end + 1, buffer_.size());
    partial_.file_bytes += next_start - std::exchange(start_, next_start);
    if (end == buffer_.size()) break;

    ++partial_.number;
    // Files that were joined have a mark on more lines than the first.
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    text.erase(text.find_last_not_of(" \t\r") + 1);
    if (!text.empty() || partial_.is_too_long) {
      return std::exchange(partial_, {.number = partial_.number});
    }
  }
  return std::nullopt;
}

LineWriter::LineWriter(const std::string& path, const LineReader& input)
    : path_(path == "/dev/stdout" ? "-" : path),
      is_unused_new_file_(path_ != "-" && nothing_is_named(path)),
      file_(path_ == "-" ? STDOUT_FILENO : open_above_streams(path, O_WRONLY | O_CREAT)) {
  if (file_.number() < 0) fail_to_write();
  const struct stat out = status_of(file_.number());
  const struct stat in = status_of(input.descriptor());
  // A terminal or a socket carries each direction apart.
  const bool feeds_itself = S_ISREG(out.st_mode) || S_ISFIFO(out.st_mode);
  if (feeds_itself && out.st_dev == in.st_dev && out.st_ino == in.st_ino) {
    fail("the output is the same file as {}; write to another", input.name());
  }
}

LineWriter::~LineWriter() {
  if (is_unused_new_file_) unlink(path_.c_str());
}

void LineWriter::begin() {
  is_unused_new_file_ = false;
  // For standard output, the shell has already chosen between > and >>.
  if (path_ == "-" || !S_ISREG(status_of(file_.number()).st_mode)) return;
  if (ftruncate(file_.number(), 0) != 0) fail_to_write();
}

void LineWriter::write(std::string_view line) const {
  if (isatty(file_.number())) progress_bar().erase();
  write_to(file_.number(), path_ == "-" ? "the output" : path_, line);
}

void LineWriter::finish() {
  if (!file_.close()) fail_to_write();
}

void LineWriter::fail_to_write() const { fail("cannot write {}: {}", path_, std::strerror(errno)); }

}  // namespace weft::cli
