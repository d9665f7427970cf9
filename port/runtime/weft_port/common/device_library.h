// The functions that CUDA declares without being asked, and that both targets share.
#pragma once

#include "cache_hints.h"
#include "conversions.h"
#include "extrema.h"
#include "integer.h"
#include "math.h"
#include "rounded_arithmetic.h"
#include "vector_atomics.h"
