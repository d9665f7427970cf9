// CUDA on SYCL: device/ is what kernels call, and host/ is the runtime API.
#pragma once

#include "qualifiers.h"

#include "../common/atomics.h"
#include "../common/synchronize.h"
#include "../common/vector_types.h"
#include "../common/warp.h"
#include "device/bessel.h"
#include "device/block.h"
#include "device/console.h"
#include "host/devices.h"
#include "host/events.h"
#include "host/functions.h"
#include "host/graphs.h"
#include "host/memory.h"
#include "host/pools.h"
#include "host/streams.h"
#include "host/symbols.h"
#include "host/transfers.h"
#include "kernel.h"
#include "variables.h"
