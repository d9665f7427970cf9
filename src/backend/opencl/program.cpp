#include "backend/opencl/program.h"

#include <algorithm>

#include "base/error.h"

namespace weft::opencl {
namespace {

// The #line marks make a build log name the right file.
void append_file(std::string_view name, std::string& source) {
  const auto file = std::ranges::find(embedded_files(), name, &EmbeddedFile::name);
  WEFT_ASSERT(file != embedded_files().end());
  source += fmt::format("#line 1 \"{}\"\n", name);
  constexpr std::string_view kInclude = "#include \"";
  int number = 1;
  for (std::string_view rest = file->text; !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    ++number;
    if (line.starts_with(kInclude)) {
      append_file(line.substr(kInclude.size(), line.rfind('"') - kInclude.size()), source);
      source += fmt::format("#line {} \"{}\"\n", number, name);
    } else {
      source += line;
    }
  }
}

}  // namespace

Program::Program(std::string_view file_name, const Target& target)
    : file(file_name), options(target.is_cpu ? "-w -DON_CPU=1" : "-w -DON_CPU=0") {
  if (!target.is_cpu && target.lanes == 16) define("SIXTEEN_LANES");
  // PoCL takes minutes to optimise its many conditional barriers, and is not to be trusted there.
  if (target.is_cpu && file == "sampling.cl") options += " -cl-opt-disable";
}

Program& Program::define(std::string_view name, long long value) {
  options += fmt::format(" -D{}={}", name, value);
  return *this;
}

Program& Program::with_matrix_step(const Target& target, int lanes, gpu::Half half) {
  const bool uses_dpas = target.path == Path::Dpas && lanes > 1;
  if (uses_dpas) options += " -cl-intel-256-GRF-per-thread";
  return define("LANES", lanes).define("DPAS", uses_dpas).define("BF16", half == gpu::Half::BF16);
}

std::string Program::source() const {
  std::string text;
  append_file(file, text);
  return text;
}

}  // namespace weft::opencl
