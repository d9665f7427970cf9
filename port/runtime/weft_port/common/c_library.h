// The C library's headers, which nvcc includes unasked.
#pragma once

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// The runtime needs C++20, which brings a global `lerp`. Many CUDA programs define their own.
#include <cmath>
#pragma push_macro("lerp")
#undef lerp
#define lerp fabs
#include <math.h>
#pragma pop_macro("lerp")
