#include "terminal.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "text/utf8.h"

namespace weft::cli {
namespace {

volatile std::sig_atomic_t interrupt_flag = 0;

std::string without_controls(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = [&](size_t at) { return static_cast<unsigned char>(text[at]); };
    const bool is_c1 = byte(i) == 0xc2 && i + 1 < text.size() && byte(i + 1) < 0xa0;
    const bool is_c0 = byte(i) < 0x20 && text[i] != '\n' && text[i] != '\t';
    if (is_c1) ++i;
    if (!is_c0 && !is_c1) shown += text[i];
  }
  return shown;
}

// Text in another encoding would still give tokens, and so a reply to something else.
std::string checked_text(std::string text, std::string_view origin) {
  if (text.find('\0') < 2) fail("{} looks like UTF-16 or binary data; save it as UTF-8", origin);
  if (!is_valid_utf8(text)) {
    log::warn(fmt::format("{} is not valid UTF-8; its broken characters become U+FFFD", origin));
  }
  return text;
}

}  // namespace

bool is_interactive(const TextInput& input) {
  return !input.text && !input.file && isatty(STDIN_FILENO);
}

std::string read_input(const TextInput& input) {
  if (input.text) return checked_text(*input.text, "the prompt");
  if (input.file && *input.file != "-") {
    return checked_text(read_text_file(*input.file), *input.file);
  }
  if (is_interactive(input)) fail("no text was given; use -p TEXT, -f FILE or a pipe");
  return checked_text(read_standard_input(), "standard input");
}

void write_output(std::string_view text) { write_to(STDOUT_FILENO, "the output", text); }

void write_to(int descriptor, std::string_view name, std::string_view text) {
  const std::string shown = isatty(descriptor) ? without_controls(text) : std::string(text);
  for (std::string_view rest = shown; !rest.empty();) {
    const ssize_t written = write(descriptor, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) fail("cannot write {}: {}", name, std::strerror(errno));
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void ProgressBar::show(std::string_view label, double fraction, std::string_view detail) {
  constexpr int kWidth = 20;
  const std::string line = fmt::format("{:<26.26} [{:<{}}] {:3}% {}", without_controls(label),
                                       std::string(static_cast<int>(fraction * kWidth), '#'),
                                       kWidth, static_cast<int>(100 * fraction), detail);
  const int tenth = static_cast<int>(fraction * 10);
  if (isatty(STDERR_FILENO)) {
    line_is_open_ = fraction < 1;
    fmt::print(stderr, "\r{}\x1b[K{}", line, line_is_open_ ? "" : "\n");
  } else if (tenth != last_tenth_ && tenth > 0) {
    fmt::print(stderr, "{}\n", line);
  }
  last_tenth_ = fraction < 1 ? tenth : -1;
}

void ProgressBar::show_status(std::string_view text) {
  line_is_open_ = true;
  fmt::print(stderr, "\r{}\x1b[K", text);
}

void ProgressBar::erase() {
  if (std::exchange(line_is_open_, false)) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::abandon() {
  if (std::exchange(line_is_open_, false)) std::fputc('\n', stderr);
}

ProgressBar& progress_bar() {
  static ProgressBar bar;
  return bar;
}

InterruptGuard::InterruptGuard() {
  interrupt_flag = 0;
  struct sigaction action{};  // Without SA_RESTART, so that it also ends a read.
  action.sa_handler = [](int) { interrupt_flag = 1; };
  sigaction(SIGINT, &action, &previous_);
}

InterruptGuard::~InterruptGuard() { sigaction(SIGINT, &previous_, nullptr); }

bool InterruptGuard::interrupted() const { return interrupt_flag != 0; }

std::optional<std::string> read_message() {
  constexpr int kPasteGapMilliseconds = 20;
  const InterruptGuard guard;
  std::string message;
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  while (!message.ends_with('\n') || poll(&input, 1, kPasteGapMilliseconds) > 0) {
    char chunk[4096];
    const ssize_t count = read(STDIN_FILENO, chunk, sizeof chunk);
    if (guard.interrupted()) {
      std::fputs("\nCtrl-D or /exit leaves the chat.\n", stderr);
      return "";
    }
    if (count <= 0 && message.empty()) return std::nullopt;
    if (count <= 0) break;
    message.append(chunk, count);
  }
  return message.erase(message.find_last_not_of(" \t\r\n") + 1);
}

}  // namespace weft::cli
