// How a statement deals with other threads.
#pragma once

#include <vector>

#include "ptx/typed.h"

namespace weft::port::ptx {

Effects find_effects(const std::vector<Step>& steps);

// Control flow that NVIDIA's GPUs run, but that may hang the targets.
std::vector<Problem> find_hazards(const std::vector<Step>& steps);

}  // namespace weft::port::ptx
