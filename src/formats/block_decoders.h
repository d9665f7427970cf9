#pragma once

#include <cstring>
#include <utility>

#include "formats/quant_format.h"

// The byte layout of each GGUF block format. Fixed-length loops over distinct memory, which
// compilers turn into vector code: loading a model runs through here.
namespace weft {
namespace block_layout {

using Bytes = const uint8_t* __restrict;

inline uint16_t half_at(Bytes in) { return in[0] | in[1] << 8; }

// Span bytes hold 8 / Width runs of Span codes: the first run in the low bits of each byte, the
// next run above it. Sets them as bits [Shift, Shift + Width) of the codes.
template <int Width, int Span, int Count, int Shift = 0>
inline void unpack_runs(Bytes in, uint8_t* __restrict codes) {
  constexpr int kRuns = 8 / Width;
#pragma GCC unroll 16
  for (int run = 0; run < Count / Span; ++run) {
    for (int i = 0; i < Span; ++i) {
      const uint8_t byte = in[run / kRuns * Span + i];
      const uint8_t bits = (byte >> (run % kRuns * Width)) & ((1 << Width) - 1);
      codes[run * Span + i] = Shift == 0 ? bits : codes[run * Span + i] | bits << Shift;
    }
  }
}

// Bit i of four bytes is the fifth bit of code i.
inline void add_fifth_bits(Bytes in, uint8_t* __restrict codes) {
  for (int byte = 0; byte < 4; ++byte) {
    const uint64_t one_bit_each = (in[byte] * 0x0101010101010101u) & 0x8040201008040201u;
    uint64_t eight = 0;
    std::memcpy(&eight, codes + 8 * byte, 8);
    eight |= ((one_bit_each + 0x7f7f7f7f7f7f7f7fu) >> 3) & 0x1010101010101010u;
    std::memcpy(codes + 8 * byte, &eight, 8);
  }
}

// The K formats subtract their minimum, so its scale is negated.
inline void read_scale_and_min(Bytes in, DecodedBlock& out) {
  out.scale = half_at(in);
  out.min_scale = half_at(in + 2) ^ 0x8000;
}

// Q4_K and Q5_K: eight 6-bit scales and minimums in 12 bytes.
inline void read_six_bit_scales(Bytes in, DecodedBlock& out) {
  for (int g = 0; g < 4; ++g) {
    out.sub_scales[g] = static_cast<int8_t>(in[g] & 63);
    out.sub_mins[g] = in[g + 4] & 63;
    out.sub_scales[g + 4] = static_cast<int8_t>((in[g + 8] & 15) | (in[g] >> 6) << 4);
    out.sub_mins[g + 4] = in[g + 8] >> 4 | (in[g + 4] >> 6) << 4;
  }
}

// Q3_K and IQ4_XS: 6-bit scales around 32, in a plane of four bits and one of two.
template <int Count, int LowSpan, int HighSpan>
inline void read_split_scales(Bytes low, Bytes high, DecodedBlock& out) {
  uint8_t scales[Count];
  unpack_runs<4, LowSpan, Count>(low, scales);
  unpack_runs<2, HighSpan, Count, 4>(high, scales);
  for (int g = 0; g < Count; ++g) out.sub_scales[g] = static_cast<int8_t>(scales[g] - 32);
}

}  // namespace block_layout

template <DType Type>
inline void decode_block(const std::byte* block, DecodedBlock& __restrict out) {
  using namespace block_layout;
  using enum DType;
  Bytes in = reinterpret_cast<const uint8_t*>(block);
  if constexpr (Type == Q8_0) {
    out.scale = half_at(in);
    for (int i = 0; i < 32; ++i) out.codes[i] = in[2 + i] ^ 0x80;
  } else if constexpr (Type == MXFP4) {
    out.scale = in[0] >= 2 ? (in[0] - 1) << 7 : 0x20 << in[0];  // 2^(e - 128) in bf16
    unpack_runs<4, 16, 32>(in + 1, out.codes);
  } else if constexpr (info(Type).block_elements == 32) {
    constexpr int kCodesAt = info(Type).block_bytes - 16;
    out.scale = half_at(in);
    if (quant_format(Type).has_min) out.min_scale = half_at(in + 2);
    unpack_runs<4, 16, 32>(in + kCodesAt, out.codes);
    if constexpr (Type == Q5_0 || Type == Q5_1) add_fifth_bits(in + kCodesAt - 4, out.codes);
  } else if constexpr (Type == Q2_K) {
    for (int g = 0; g < 16; ++g) {
      out.sub_scales[g] = static_cast<int8_t>(in[g] & 15);
      out.sub_mins[g] = in[g] >> 4;
    }
    unpack_runs<2, 32, 256>(in + 16, out.codes);
    read_scale_and_min(in + 80, out);
  } else if constexpr (Type == Q3_K) {
    unpack_runs<2, 32, 256>(in + 32, out.codes);
    unpack_runs<1, 32, 256, 2>(in, out.codes);
    read_split_scales<16, 8, 4>(in + 96, in + 104, out);
    out.scale = half_at(in + 108);
  } else if constexpr (Type == Q4_K || Type == Q5_K) {
    read_scale_and_min(in, out);
    read_six_bit_scales(in + 4, out);
    unpack_runs<4, 32, 256>(in + info(Type).block_bytes - 128, out.codes);
    if constexpr (Type == Q5_K) unpack_runs<1, 32, 256, 4>(in + 16, out.codes);
  } else if constexpr (Type == Q6_K) {
    unpack_runs<4, 64, 256>(in, out.codes);
    unpack_runs<2, 32, 256, 4>(in + 128, out.codes);
    std::memcpy(out.sub_scales, in + 192, 16);
    out.scale = half_at(in + 208);
  } else {
    static_assert(Type == IQ4_XS);
    out.scale = half_at(in);
    read_split_scales<8, 1, 1>(in + 4, in + 2, out);
    unpack_runs<4, 16, 256>(in + 8, out.codes);
  }
}

}  // namespace weft
