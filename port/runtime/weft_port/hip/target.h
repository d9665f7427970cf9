// CUDA on HIP. Kernels, launches and qualified variables keep CUDA's own syntax.
#pragma once

#include "api.h"

#include "../common/atomics.h"
#include "../common/synchronize.h"
#include "../common/warp.h"
#include "device.h"
#include "host/devices.h"
#include "host/functions.h"
#include "host/graphs.h"
#include "host/memory.h"
#include "host/streams.h"
