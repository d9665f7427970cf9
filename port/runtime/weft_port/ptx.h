// What lowered PTX calls. An instruction is a function, and its modifiers are a template argument:
//
//     asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
//     weft_ptx::out(pair) = weft_ptx::cvt<"rn.f16x2.f32">(high, low);
//
// The functions trust their modifiers, which weft-port has checked against its table.
#pragma once

#include "cuda.h"
#include "ptx/atomics.h"
#include "ptx/bits.h"
#include "ptx/block.h"
#include "ptx/compare.h"
#include "ptx/convert.h"
#include "ptx/floating.h"
#include "ptx/integer.h"
#include "ptx/matrix.h"
#include "ptx/memory.h"
#include "ptx/video.h"
#include "ptx/warp.h"

namespace weft_ptx = weft_port::ptx;
