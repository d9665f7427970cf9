#include <fmt/format.h>

#include "cli/command_line.h"
#include "cli/report.h"
#include "cuda/migrate.h"

namespace weft::port {
namespace {

constexpr int kUsageStatus = 2;

int run(const Command& command) {
  Project project(command.options, command.inputs);
  analyse(project);
  const Layout layout(project, command.in_root, command.out.empty() ? "." : command.out);
  redirect_includes(project, layout);
  rewrite(project);
  print_diagnostics(project);

  // Output that lacks a rewrite may still compile, so none is written.
  const bool has_failed = project.count(Severity::Error) > 0;
  const Layout* written = has_failed || command.only_checks ? nullptr : &layout;
  if (written) write_output(project, layout);
  if (command.report == ReportFormat::Text) print_text_report(project, written);
  if (command.report == ReportFormat::Json) print_json_report(project, written);
  return has_failed ? 1 : 0;
}

}  // namespace
}  // namespace weft::port

int main(int argc, char** argv) {
  try {
    const auto command = weft::port::read_command_line(argc, argv);
    return command ? weft::port::run(*command) : 0;
  } catch (const weft::port::UsageError& error) {
    std::fprintf(stderr, "weft-port: error: %s; see --help\n", error.what());
    return weft::port::kUsageStatus;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-port: error: %s\n", error.what());
    return 1;
  }
}
