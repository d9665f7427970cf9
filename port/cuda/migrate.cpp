#include "cuda/migrate.h"

#include <llvm/Support/CrashRecoveryContext.h>

#include <algorithm>

#include "cuda/parse.h"
#include "cuda/spelling.h"

namespace weft::port {
namespace {

namespace fs = std::filesystem;

// Clang and the rules recurse as deep as the source nests.
constexpr unsigned kStackBytes = 1u << 30;

// Projects often build .cpp files with `-x cu`.
bool holds_kernels(const Tokens& tokens) {
  for (size_t at = 0; at < tokens.size(); ++at) {
    const bool is_launch = tokens[at] == "<<<" && tokens[at - 1] != "operator";
    if (is_launch || (tokens[at] == "__global__" && tokens[at].directive == 0)) return true;
  }
  return false;
}

// Headers under an #if that the parse skipped, as those for the host alone.
void follow_skipped_includes(Project& project, const Flags& flags, SourceFile& file,
                             std::set<fs::path>& seen) {
  if (!seen.insert(file.path).second) return;
  const Tokens& tokens = file.tokens;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (!tokens.starts_directive(at) || tokens[at + 1] != "include") continue;
    const bool is_angled = tokens[at + 2] == "<";
    const std::string name = tokens.text(at + 2, is_angled ? tokens.find(at + 2, {">"}) : at + 2);
    if (name.size() < 3) continue;
    std::vector<fs::path> folders = flags.include_folders;
    if (!is_angled) folders.insert(folders.begin(), file.path.parent_path());
    for (const fs::path& folder : folders) {
      const fs::path header = folder / name.substr(1, name.size() - 2);
      std::error_code error;
      if (!fs::is_regular_file(header, error)) continue;
      file.includes.emplace(tokens[at].offset, fs::canonical(header));
      break;
    }
  }
  for (const auto& entry : file.includes) {
    if (!fs::is_regular_file(entry.second)) continue;
    SourceFile& header = project.file(entry.second);
    header.is_included = true;
    follow_skipped_includes(project, flags, header, seen);
  }
}

std::vector<Input*> includers_first(Project& project) {
  std::set<fs::path> included_names;
  std::vector<Input*> inputs;
  for (Input& input : project.inputs) {
    inputs.push_back(&input);
    const Tokens& tokens = project.file(input.path).tokens;
    for (size_t at = 0; at < tokens.size(); ++at) {
      if (tokens.starts_directive(at) && tokens[at + 1] == "include") {
        included_names.insert(
            fs::path(llvm::StringRef(tokens[at + 2].text).trim('"').str()).filename());
      }
    }
  }
  std::ranges::stable_sort(inputs, {}, [&](const Input* input) {
    return input->is_header || included_names.contains(input->path.filename());
  });
  return inputs;
}

// SYCL links only those device functions that say so, where they are defined and where declared.
void mark_external_functions(Project& project) {
  for (const auto& [name, where] : project.device_declarations) {
    if (!project.external_functions.contains(name)) continue;
    const auto [file, offset] = where;
    const size_t at = file->tokens.index_at(offset);
    file->edits.replace(file->tokens.span(at, at),
                        "SYCL_EXTERNAL " + std::string(file->tokens[at].text));
    project.note_change(file->place(offset), "external function");
  }
}

}  // namespace

void analyse(Project& project) {
  llvm::CrashRecoveryContext::Enable();
  for (Input* next : includers_first(project)) {
    Input& input = *next;
    SourceFile& file = project.file(input.path);
    // As kernels.cu in `*.cu`, where main.cu includes it. It may not compile alone.
    if (file.is_parsed && !input.is_in_database) {
      input.is_header = true;
      continue;
    }
    if (holds_kernels(file.tokens)) input.language = Language::Cuda;
    std::exception_ptr thrown;
    const auto run = [&] {
      try {
        parse(project, input);
      } catch (...) {
        thrown = std::current_exception();
      }
    };
    if (!llvm::CrashRecoveryContext().RunSafelyOnThread(run, kStackBytes)) {
      project.report({input.path}, {Severity::Error, "internal", "the parse of this file crashed",
                                    "correct any errors above, or else report this as a bug"});
    }
    if (thrown) std::rethrow_exception(thrown);
    std::set<fs::path> seen;
    follow_skipped_includes(project, input.flags, file, seen);
  }
  mark_external_functions(project);
}

void rewrite(Project& project) {
  for (auto& entry : project.files) respell(project, entry.second);
  std::ranges::sort(project.diagnostics, {}, &Diagnostic::place);
}

}  // namespace weft::port
