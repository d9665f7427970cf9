// Control flow inside a statement that NVIDIA's GPUs run, but that may hang the targets.
#pragma once

#include <vector>

#include "ptx/typed.h"

namespace weft::port::ptx {

std::vector<Problem> find_hazards(const std::vector<Step>& steps);

}  // namespace weft::port::ptx
