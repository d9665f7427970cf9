#include "cli/report.h"

#include <fmt/format.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/raw_ostream.h>

namespace weft::port {
namespace {

// Relative, if it is under the working folder.
std::string shown(const std::filesystem::path& path) {
  const auto relative = path.lexically_proximate(std::filesystem::current_path());
  return relative.native().starts_with("..") ? path : relative;
}

std::string shown(const Place& place) {
  const std::string file = shown(place.file);
  return place.line == 0 ? file : fmt::format("{}:{}:{}", file, place.line, place.column);
}

const char* name_of(Severity severity) { return severity == Severity::Error ? "error" : "warning"; }

std::string counted(size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string valid_utf8(const std::string& text) {
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

std::map<std::string, std::vector<int>> lines_by_kind(const Project& project,
                                                      const SourceFile& file) {
  std::map<std::string, std::vector<int>> lines;
  for (const auto& [place, kind] : project.changes) {
    if (place.file == file.path) lines[kind].push_back(place.line);
  }
  return lines;
}

}  // namespace

void print_diagnostics(const Project& project) {
  for (const Diagnostic& one : project.diagnostics) {
    fmt::print(stderr, "{}: {}: {}; {} [{}]\n", shown(one.place), name_of(one.severity),
               one.message, one.remedy, one.kind);
    if (one.macro_use.line != 0) {
      fmt::print(stderr, "{}: note: in the macro that is used here\n", shown(one.macro_use));
    }
  }
}

void print_text_report(const Project& project, const Layout* layout) {
  for (const auto& [path, file] : project.files) {
    fmt::print("{}{}\n", shown(path),
               layout ? " -> " + shown(layout->out() / layout->name(file)) : "");
    for (const auto& [kind, lines] : lines_by_kind(project, file)) {
      fmt::print("  migrated      {}: {}\n", kind, lines.size());
    }
    for (const Diagnostic& one : project.diagnostics) {
      if (one.place.file != path) continue;
      fmt::print("  {:<12}  line {}: {}\n",
                 one.severity == Severity::Error ? "not migrated" : "warning", one.place.line,
                 one.message);
    }
  }
  fmt::print("{}, {}, {}, {}\n", counted(project.files.size(), "file"),
             counted(project.changes.size(), "change"),
             counted(project.count(Severity::Error), "error"),
             counted(project.count(Severity::Warning), "warning"));
}

void print_json_report(const Project& project, const Layout* layout) {
  using llvm::json::Array;
  using llvm::json::Object;
  Array files;
  for (const auto& [path, file] : project.files) {
    Object migrated;
    for (const auto& [kind, lines] : lines_by_kind(project, file)) migrated[kind] = Array(lines);
    Object entry{
        {"input", valid_utf8(path)}, {"output", nullptr}, {"migrated", std::move(migrated)}};
    if (layout) entry["output"] = valid_utf8(layout->out() / layout->name(file));
    files.push_back(std::move(entry));
  }
  Array diagnostics;
  for (const Diagnostic& one : project.diagnostics) {
    diagnostics.push_back(Object{{"severity", name_of(one.severity)},
                                 {"kind", one.kind},
                                 {"file", valid_utf8(one.place.file)},
                                 {"line", one.place.line},
                                 {"column", one.place.column},
                                 {"message", valid_utf8(one.message)},
                                 {"remedy", valid_utf8(one.remedy)}});
  }
  llvm::json::OStream(llvm::outs(), 2)
      .value(Object{{"target", project.options.target == Target::Sycl ? "sycl" : "hip"},
                    {"files", std::move(files)},
                    {"diagnostics", std::move(diagnostics)},
                    {"errors", project.count(Severity::Error)},
                    {"warnings", project.count(Severity::Warning)}});
  llvm::outs() << "\n";
}

}  // namespace weft::port
