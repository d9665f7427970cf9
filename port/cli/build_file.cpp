#include "cli/build_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "cli/command_line.h"

namespace weft::port {
namespace {

constexpr const char* kHere = "${CMAKE_CURRENT_SOURCE_DIR}/";

std::string escaped(std::string_view text, std::string_view special = "\\\"$;") {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != special.npos) result += '\\';
    result += c;
  }
  return result;
}

std::string argument(std::string_view text) {
  const bool is_plain = text.find_first_of(" \t\\\"$;#()") == text.npos;
  return is_plain ? std::string(text) : '"' + escaped(text) + '"';
}

// Names that CMake takes for targets, each once.
class TargetNames {
 public:
  std::string add(std::string name) {
    const auto is_odd = [](unsigned char c) { return !std::isalnum(c) && !std::strchr("_.+-", c); };
    std::ranges::replace_if(name, is_odd, '_');
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

 private:
  std::set<std::string> taken_{"all", "clean", "help", "install", "preinstall", "weft_port"};
};

std::string options_of(const Flags& flags, const Layout& layout) {
  std::string text;
  const auto add = [&](const std::string& word) { text += "\n  " + word; };
  for (const auto& folder : flags.include_folders) {
    const std::string mirror = layout.mirror(folder);
    if (!mirror.empty()) add(fmt::format("\"-I{}{}\"", kHere, escaped(mirror)));
  }
  for (const auto& folder : flags.system_folders) add(argument("-isystem" + folder.string()));
  for (const auto& header : flags.forced_includes) {
    const std::string mirror = layout.mirror(header);
    add(mirror.empty() ? argument("-include" + header.string())
                       : fmt::format("\"-include{}{}\"", kHere, escaped(mirror)));
  }
  for (const std::string& word : flags.macros) add(argument(word));
  for (const std::string& word : flags.dialect) {
    if (word != "-fopenmp") add(word);
  }
  if (flags.standard.ends_with("23") || flags.standard.ends_with("26"))
    add("-std=" + flags.standard);
  return text;
}

bool uses_openmp(const Input* input) {
  return std::ranges::count(input->flags.dialect, "-fopenmp") > 0;
}

class BuildFile {
 public:
  BuildFile(const Project& project, const Layout& layout) : project_(project), layout_(layout) {
    for (const Input& input : project.inputs) {
      if (input.is_header) continue;
      all_.push_back(&input);
      (input.has_main ? programs_ : others_).push_back(&input);
    }
  }

  std::string write() {
    const bool has_c = std::ranges::count(all_, Language::C, &Input::language) > 0;
    const bool is_sycl = project_.options.target == Target::Sycl;
    text_ = fmt::format(R"({}, which writes it again at each run.
#   cmake -B build -DCMAKE_CXX_COMPILER={} && cmake --build build
cmake_minimum_required(VERSION 3.20)
project(migrated LANGUAGES CXX{})
if(NOT CMAKE_BUILD_TYPE AND PROJECT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  # Without NDEBUG, as under nvcc.
  add_compile_options(-O2)
endif()

{}include(include/weft_port/{}/target.cmake)
target_compile_definitions(weft_port INTERFACE WEFT_PORT WEFT_PORT_WARP_SIZE={})
)",
                        kBuildFileMark, is_sycl ? "icpx" : "hipcc", has_c ? " C" : "",
                        !is_sycl && project_.links_device_code ? "set(WEFT_PORT_RDC ON)\n" : "",
                        is_sycl ? "sycl" : "hip", project_.options.warp_size);
    if (std::ranges::any_of(all_, uses_openmp))
      text_ += "include(include/weft_port/openmp.cmake)\n";
    add_targets();
    return text_;
  }

 private:
  using Inputs = std::vector<const Input*>;

  std::string source(const Input* input) const {
    const std::string name = layout_.name(project_.files.at(input->path));
    if (name.find_first_of(";\\") != name.npos || name.find("$<") != name.npos) {
      throw UsageError(fmt::format("CMake cannot build '{}'; rename it, without ; \\ or $<", name));
    }
    return argument(name);
  }

  void add_targets() {
    if (programs_.size() == 1) return add_program(programs_[0], all_, "");
    std::string library;
    if (!others_.empty()) {
      library = names_.add("migrated");
      text_ += fmt::format("\nadd_library({} {}", library, programs_.empty() ? "STATIC" : "OBJECT");
      finish_target(library, others_, "");
    }
    for (const Input* program : programs_) add_program(program, {program}, library);
  }

  void add_program(const Input* main, const Inputs& sources, const std::string& library) {
    const std::string stem = main->path.stem();
    const std::string name = names_.add(stem == "test" ? "test_" : stem);
    text_ += "\nadd_executable(" + name;
    finish_target(name, sources, library);
    if (name != stem && std::ranges::count_if(programs_, [&](const Input* other) {
                          return other->path.stem() == stem;
                        }) == 1) {
      text_ += fmt::format("set_target_properties({} PROPERTIES OUTPUT_NAME {})\n", name,
                           argument(stem));
    }
  }

  void finish_target(const std::string& name, const Inputs& sources, const std::string& library) {
    for (const Input* input : sources) text_ += "\n  " + source(input);
    text_ += fmt::format(")\ntarget_link_libraries({} PUBLIC weft_port{}{})\n", name,
                         library.empty() ? "" : " " + library,
                         std::ranges::any_of(sources, uses_openmp) ? " weft_port_openmp" : "");
    std::map<std::string, std::string> sources_by_options;
    for (const Input* input : sources) {
      sources_by_options[options_of(input->flags, layout_)] += " " + source(input);
    }
    for (const auto& [options, files] : sources_by_options) {
      if (options.empty()) continue;
      text_ +=
          sources_by_options.size() == 1
              ? fmt::format("target_compile_options({} PRIVATE{})\n", name, options)
              : fmt::format("set_property(SOURCE{} PROPERTY COMPILE_OPTIONS{})\n", files, options);
    }
  }

  const Project& project_;
  const Layout& layout_;
  Inputs all_;
  Inputs programs_;
  Inputs others_;
  TargetNames names_;
  std::string text_;
};

}  // namespace

std::string build_file(const Project& project, const Layout& layout) {
  return BuildFile(project, layout).write();
}

}  // namespace weft::port
