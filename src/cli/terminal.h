#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <string_view>

#include "commands.h"

namespace weft::cli {

// Whether there is no text to read, only a person at a terminal.
bool is_interactive(const TextInput& input);
std::string read_input(const TextInput& input);

// Writes to stdout at once. A terminal does not get control characters, with which a model could
// drive it. A failed write is an error.
void write_output(std::string_view text);
// The same for any open file, which an error calls `name`.
void write_to(int descriptor, std::string_view name, std::string_view text);

// On stderr: a line that overwrites itself on a terminal, and one for each tenth elsewhere.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;

  void show(std::string_view label, double fraction, std::string_view detail);
  // For a terminal only: any text in the place of the bar, until it is erased.
  void show_status(std::string_view text);
  void erase();
  // Ends an unfinished bar's line, before an error is printed.
  void abandon();

 private:
  bool line_is_open_ = false;
  int last_tenth_ = -1;
};

ProgressBar& progress_bar();

// While one lives, Ctrl-C sets a flag instead of ending the program.
class InterruptGuard {
 public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  ~InterruptGuard();

  bool interrupted() const;

 private:
  struct sigaction previous_{};
};

// One message from the terminal; pasted lines stay together. Nothing at the end of input, and an
// empty one after Ctrl-C.
std::optional<std::string> read_message();

}  // namespace weft::cli
