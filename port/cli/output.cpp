#include "cli/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "cli/build_file.h"
#include "cli/command_line.h"
#include "cuda/runtime.h"

namespace weft::port {
namespace {

namespace fs = std::filesystem;

constexpr const char* kBuildFileName = "CMakeLists.txt";

std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

// An unchanged file keeps its time, so that nothing is built again.
void write_file(const fs::path& path, const std::string& text) {
  if (fs::is_regular_file(path) && contents_of(path) == text) return;
  std::error_code ignored;  // Opening the file tells.
  fs::create_directories(path.parent_path(), ignored);
  std::ofstream stream(path, std::ios::binary);
  if (stream << text << std::flush) return;
  throw std::runtime_error(
      fmt::format("cannot write '{}': {}", path.string(), std::strerror(errno)));
}

// nvcc includes CUDA's header unasked. It goes after the opening comments, in the file's own style.
std::string with_runtime_header(const Input& input, const std::string& text) {
  const Tokens tokens(text);
  std::string line = "#include <weft_port/cuda.h>";
  if (input.has_ptx) line += "\n#include <weft_port/ptx.h>";
  size_t at = tokens[0].offset;
  if (text.compare(at, line.size(), line) == 0) return text;
  // A comment right above code belongs to that code.
  if (tokens[0].directive == 0) {
    const size_t blank = std::min(text.rfind("\n\n", at), text.rfind("\n\r\n", at));
    const size_t start = text.starts_with("\xEF\xBB\xBF") ? 3 : 0;
    at = blank == text.npos || text.find("*/", blank) < text.find("/*", blank) ? start : blank + 1;
  }
  return text.substr(0, at) + line + "\n" + text.substr(at);
}

// New lines end as the file's own do.
std::string with_line_ends_of(const std::string& original, const std::string& text) {
  const size_t first = original.find('\n');
  if (first == original.npos || first == 0 || original[first - 1] != '\r') return text;
  std::string result;
  for (const char c : text) {
    if (c == '\n' && !result.ends_with('\r')) result += '\r';
    result += c;
  }
  return result;
}

std::map<fs::path, std::string> gather_files(const Project& project, const Layout& layout) {
  std::map<fs::path, std::string> files;
  const auto add = [&](const fs::path& name, const std::string& text) {
    if (files.emplace(name, text).first->second == text) return;
    throw UsageError(fmt::format("two files would become '{}'; rename one", name.string()));
  };
  for (const auto& [path, file] : project.files) {
    const auto input = std::ranges::find(project.inputs, path, &Input::path);
    const bool is_cuda = input != project.inputs.end() && input->language == Language::Cuda;
    const std::string text = with_line_ends_of(
        file.text, is_cuda ? with_runtime_header(*input, file.migrated) : file.migrated);
    add(layout.name(file), text);
    if (file.is_included) add(layout.mirror(path), text);
  }
  const char* other = project.options.target == Target::Sycl ? "weft_port/hip/" : "weft_port/sycl/";
  for (const auto& [path, text] : runtime_files()) {
    if (!path.starts_with(other)) add("include/" + path, text);
  }
  add(kBuildFileName, build_file(project, layout));
  return files;
}

}  // namespace

bool is_under(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

Layout::Layout(const Project& project, fs::path in_root, const fs::path& out)
    : project_(project), out_(fs::weakly_canonical(fs::absolute(out))), root_(std::move(in_root)) {
  outer_root_ = root_.empty() ? project.inputs[0].path.parent_path() : root_;
  for (const auto& entry : project.files) {
    while (!is_under(entry.first, outer_root_)) outer_root_ = outer_root_.parent_path();
  }
  if (root_.empty()) root_ = outer_root_;
  for (const Input& input : project.inputs) {
    if (is_under(input.path, root_)) continue;
    throw UsageError(
        fmt::format("'{}' is not under --in-root '{}'", input.path.string(), root_.string()));
  }
}

fs::path Layout::mirror(const fs::path& path) const {
  const auto is_inside = [&](const auto& entry) { return is_under(entry.first, path); };
  if (std::ranges::none_of(project_.files, is_inside)) return {};
  if (is_under(path, root_)) return path.lexically_relative(root_);
  return is_under(path, outer_root_) ? "external" / path.lexically_relative(outer_root_) : "";
}

fs::path Layout::name(const SourceFile& file) const {
  fs::path name = mirror(file.path);
  const auto input = std::ranges::find(project_.inputs, file.path, &Input::path);
  if (input == project_.inputs.end() || input->is_header || input->language != Language::Cuda) {
    return name;
  }
  return name.replace_extension(project_.options.target == Target::Sycl ? ".sycl.cpp" : ".hip.cpp");
}

void redirect_includes(Project& project, const Layout& layout) {
  std::set<fs::path> folders;
  for (const Input& input : project.inputs) {
    for (const fs::path& folder : input.flags.include_folders)
      folders.insert(layout.mirror(folder));
  }
  folders.erase("");
  for (auto& [path, file] : project.files) {
    const fs::path own_folder = layout.mirror(path).parent_path();
    for (const auto& [offset, header] : file.includes) {
      const Tokens& tokens = file.tokens;
      const size_t first = tokens.index_at(offset) + 2;
      if (tokens[first].is_word()) continue;
      const bool is_angled = tokens[first] == "<";
      const size_t last = is_angled ? tokens.find(first, {">"}) : first;
      const std::string quoted = tokens.text(first, last);
      const fs::path wanted = layout.mirror(header);
      if (quoted.size() < 3 || wanted.empty()) continue;
      const auto finds_it = [&](const fs::path& folder) {
        return (folder / quoted.substr(1, quoted.size() - 2)).lexically_normal() == wanted;
      };
      if ((!is_angled && finds_it(own_folder)) || std::ranges::any_of(folders, finds_it)) continue;
      file.edits.replace(tokens.span(first, last),
                         fmt::format("\"{}\"", wanted.lexically_relative(own_folder).string()));
      project.note_change(file.place(offset), "include");
    }
  }
}

void write_output(const Project& project, const Layout& layout) {
  const std::map<fs::path, std::string> files = gather_files(project, layout);
  const bool is_earlier_output =
      contents_of(layout.out() / kBuildFileName).starts_with(kBuildFileMark);
  for (const auto& entry : files) {
    const fs::path path = layout.out() / entry.first;
    if (!fs::exists(path)) continue;
    const auto is_same = [&](const auto& input) { return fs::equivalent(input.first, path); };
    if (!is_earlier_output || std::ranges::any_of(project.files, is_same)) {
      throw UsageError(fmt::format(
          "the output would replace your '{}'; give --out a folder of its own", path.string()));
    }
  }
  // The mark goes first, so that a run that fails halfway can be repeated.
  write_file(layout.out() / kBuildFileName, files.at(kBuildFileName));
  for (const auto& [name, text] : files) write_file(layout.out() / name, text);
}

}  // namespace weft::port
