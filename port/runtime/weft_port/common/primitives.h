// The target's primitives, on which the headers in this folder are built.
#pragma once

#ifdef SYCL_LANGUAGE_VERSION
#include "../sycl/primitives.h"
#else
#include "../hip/primitives.h"
#endif
