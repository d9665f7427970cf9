#pragma once

#include <optional>
#include <stdexcept>

#include "cuda/options.h"

namespace weft::port {

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class ReportFormat { None, Text, Json };

struct Command {
  Options options;
  std::vector<Input> inputs;
  std::filesystem::path out;
  std::filesystem::path in_root;  // May be empty.
  ReportFormat report = ReportFormat::None;
  bool only_checks = false;
};

// Empty after --help or --version. Throws UsageError.
std::optional<Command> read_command_line(int argc, char** argv);

}  // namespace weft::port
