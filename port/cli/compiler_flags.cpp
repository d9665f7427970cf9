#include "cli/compiler_flags.h"

#include <clang/Tooling/JSONCompilationDatabase.h>
#include <fmt/format.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/StringSaver.h>

#include "cli/command_line.h"
#include "cuda/tokens.h"

namespace weft::port {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestOptionsFile = 8;

std::vector<std::string> split_at_commas(llvm::StringRef list) {
  llvm::SmallVector<llvm::StringRef> parts;
  list.split(parts, ',', -1, false);
  return {parts.begin(), parts.end()};
}

std::string read_text(const fs::path& path) {
  const auto buffer = llvm::MemoryBuffer::getFile(path.string());
  if (!buffer) {
    throw UsageError(
        fmt::format("cannot read '{}': {}", path.string(), buffer.getError().message()));
  }
  llvm::StringRef text = (*buffer)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  return text.str();
}

std::vector<std::string> split_as_a_shell(llvm::StringRef line) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver strings(memory);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(line, strings, words);
  return {words.begin(), words.end()};
}

void add_words(Flags& flags, const std::vector<std::string>& words, const fs::path& folder,
               int depth) {
  if (depth > kDeepestOptionsFile) throw UsageError("an options file names itself");
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    std::string value;
    // As -Ivalue, -I=value or -I value.
    const auto is = [&](std::initializer_list<std::string_view> names) {
      for (const std::string_view name : names) {
        if (!word.starts_with(name)) continue;
        value = word.substr(name.size());
        if (value.starts_with('=') || value.starts_with(' ')) {
          value.erase(0, 1);
        } else if (value.empty()) {
          if (++at == words.size()) throw UsageError(fmt::format("{} needs a value", word));
          value = words[at];
        }
        return true;
      }
      return false;
    };
    const auto add_paths = [&](std::vector<fs::path>& paths) {
      const bool is_one = fs::exists(folder / value);
      for (const std::string& path : is_one ? std::vector{value} : split_at_commas(value)) {
        paths.push_back(fs::weakly_canonical(folder / path));
      }
    };
    if (is({"-I", "--include-path", "-iquote"})) {
      add_paths(flags.include_folders);
    } else if (is({"-isystem", "--system-include"})) {
      add_paths(flags.system_folders);
    } else if (is({"-include", "--pre-include"})) {
      add_paths(flags.forced_includes);
    } else if (is({"-D", "--define-macro"})) {
      flags.macros.push_back("-D" + value);
    } else if (is({"-U", "--undefine-macro"})) {
      flags.macros.push_back("-U" + value);
    } else if (is({"-std", "--std"})) {
      // CUDA's own headers need C++17, which is the default.
      const std::string year = value.substr(std::min(value.find("++"), value.size()));
      if (year.starts_with("++2")) flags.standard = value;
      if (year.starts_with("++1")) flags.standard.clear();
    } else if (is({"-x"})) {
      flags.is_cuda = value == "cu" || value == "cuda";
    } else if (is({"-Xcompiler", "--compiler-options"})) {
      std::ranges::replace(value, ',', ' ');
      add_words(flags, split_as_a_shell(value), folder, depth + 1);
    } else if (is({"-fmad", "--fmad"})) {
      if (value == "false") flags.dialect.emplace_back("-ffp-contract=off");
    } else if (is({"--options-file", "-optf", "@"})) {
      add_words(flags, split_as_a_shell(read_text(folder / value)), folder, depth + 1);
    } else if (is_one_of(word, {"-fopenmp", "-funsigned-char", "-fsigned-char", "-fms-extensions",
                                "-fwrapv", "-fshort-enums", "-ffp-contract=off"})) {
      flags.dialect.push_back(word);
    }
  }
}

}  // namespace

void add_flags(Flags& flags, const std::vector<std::string>& words, const fs::path& folder) {
  add_words(flags, words, folder, 0);
}

std::map<fs::path, Flags> read_compile_commands(fs::path path) {
  using clang::tooling::JSONCompilationDatabase;
  if (fs::is_directory(path)) path /= "compile_commands.json";
  const std::string text = read_text(path);
  // Clang's reader takes it for YAML, and would print its own complaints.
  if (auto json = llvm::json::parse(text); !json) {
    throw UsageError(fmt::format("{} is not JSON: {}", path.string(), toString(json.takeError())));
  }
  std::string complaint;
  const auto database = JSONCompilationDatabase::loadFromBuffer(
      text, complaint, clang::tooling::JSONCommandLineSyntax::Gnu);
  if (!database) {
    throw UsageError(fmt::format("{} is no compilation database: {}", path.string(), complaint));
  }
  std::map<fs::path, Flags> files;
  for (const auto& command : database->getAllCompileCommands()) {
    const fs::path folder = fs::absolute(path).parent_path() / command.Directory;
    const fs::path file = fs::weakly_canonical(folder / command.Filename);
    if (!is_one_of(file.extension().string(), {".cu", ".cpp", ".cc", ".cxx", ".C", ".c"})) continue;
    const auto [entry, is_new] = files.try_emplace(file);
    if (is_new) add_flags(entry->second, command.CommandLine, folder);
  }
  return files;
}

}  // namespace weft::port
