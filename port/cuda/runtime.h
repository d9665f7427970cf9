#pragma once

#include <map>
#include <string>
#include <string_view>

#include "cuda/options.h"

// The header-only runtime that migrated code includes. The program carries a copy.
namespace weft::port {

// By path, as "weft_port/cuda.h". The build generates the definition.
const std::map<std::string, std::string>& runtime_files();

// Whether the runtime gives one of CUDA's names a meaning. Its text is the only list of them.
bool runtime_defines(Target target, std::string_view name);

// What stands in for one of CUDA's headers, or nothing.
std::string runtime_header_for(std::string_view cuda_header);

}  // namespace weft::port
