#pragma once

#include <span>
#include <string>
#include <string_view>

#include "backend/opencl/target.h"

namespace weft::opencl {

// One of the files in kernels/, and what it is specialised for.
struct Program {
  Program(std::string_view file_name, const Target& target);

  Program& define(std::string_view name, long long value = 1);
  // For matrix.cl, on teams of the target's lanes or of 1.
  Program& with_matrix_step(const Target& target, int lanes, gpu::Half half);

  // With the files that it includes.
  std::string source() const;

  std::string_view file;
  std::string options;

  auto operator<=>(const Program&) const = default;
};

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

// The build makes this from kernels/.
std::span<const EmbeddedFile> embedded_files();

}  // namespace weft::opencl
