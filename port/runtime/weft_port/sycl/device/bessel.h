// Bessel functions. SYCL has none, so kernels call those of Intel's device library.
#pragma once

#include <cmath>

#include "../../common/overload.h"
#include "../qualifiers.h"

#ifdef WEFT_PORT_DEVICE_PASS
#define WEFT_PORT_BESSEL(name, float_name, intel, parameters, ...)                  \
  WEFT_PORT_PREFERRED double name parameters(double) { return intel(__VA_ARGS__); } \
  WEFT_PORT_PREFERRED float float_name parameters(float) { return intel##f(__VA_ARGS__); }
#define WEFT_PORT_X(T) (T x)
#define WEFT_PORT_NX(T) (int order, T x)
WEFT_PORT_BESSEL(j0, j0f, __imf_j0, WEFT_PORT_X, x)
WEFT_PORT_BESSEL(j1, j1f, __imf_j1, WEFT_PORT_X, x)
WEFT_PORT_BESSEL(jn, jnf, __imf_jn, WEFT_PORT_NX, order, x)
WEFT_PORT_BESSEL(y0, y0f, __imf_y0, WEFT_PORT_X, x)
WEFT_PORT_BESSEL(y1, y1f, __imf_y1, WEFT_PORT_X, x)
WEFT_PORT_BESSEL(yn, ynf, __imf_yn, WEFT_PORT_NX, order, x)
#undef WEFT_PORT_BESSEL
#undef WEFT_PORT_X
#undef WEFT_PORT_NX
#endif
