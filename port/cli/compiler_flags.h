#pragma once

#include <map>

#include "cuda/options.h"

namespace weft::port {

// Takes from nvcc's, GCC's or Clang's flags those that change what the source means.
void add_flags(Flags& flags, const std::vector<std::string>& words,
               const std::filesystem::path& folder);

// The flags of each C, C++ and CUDA file in a compile_commands.json. Throws UsageError.
std::map<std::filesystem::path, Flags> read_compile_commands(std::filesystem::path path);

}  // namespace weft::port
