#pragma once

#include "backend/cpu/kernels.h"
#include "backend/profile.h"
#include "base/thread_pool.h"

namespace weft::cpu {

// The best of several tries of each. It takes about a second and, for that time, up to 1 GiB.
Ceilings measure_ceilings(const PeakLoops& loops, ThreadPool& pool);

}  // namespace weft::cpu
