// Pairs of 16-bit floats in a word, the first in the low half. The unnamed kind is bf16 if the host
// sets BF16, and otherwise f16.

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
INLINE float2 from_f16(uint pair) { return convert_float2(as_half2(pair)); }
INLINE uint to_f16(float2 values) { return as_uint(convert_half2(values)); }
#else
INLINE float2 from_f16(uint pair) { return vload_half2(0, (private const half*)&pair); }
INLINE uint to_f16(float2 values) {
  uint pair;
  vstore_half2(values, 0, (private half*)&pair);
  return pair;
}
#endif

INLINE float2 from_bf16(uint pair) { return as_float2((uint2)(pair << 16, pair & 0xffff0000)); }

INLINE uint to_bf16(float2 values) {
#ifdef cl_intel_bfloat16_conversions
  return as_uint(intel_convert_bfloat162_as_ushort2(values));
#else
  const uint2 bits = as_uint2(values);
  const uint2 rounded = select(bits + 0x7fff + (bits >> 16 & 1), (uint2)0x7fc00000, isnan(values));
  return rounded.x >> 16 | (rounded.y & 0xffff0000);
#endif
}

#if BF16
#define from_pair from_bf16
#define to_pair to_bf16
#else
#define from_pair from_f16
#define to_pair to_f16
#endif

INLINE uint8 to_pairs(float16 x) {
  return (uint8)(to_pair(x.s01), to_pair(x.s23), to_pair(x.s45), to_pair(x.s67), to_pair(x.s89),
                 to_pair(x.sab), to_pair(x.scd), to_pair(x.sef));
}

INLINE float16 from_pairs(uint8 x) {
  return (float16)(from_pair(x.s0), from_pair(x.s1), from_pair(x.s2), from_pair(x.s3),
                   from_pair(x.s4), from_pair(x.s5), from_pair(x.s6), from_pair(x.s7));
}

INLINE uint8 codes_to_pairs(char16 codes) {
#if defined(cl_khr_fp16) && !BF16
  return as_uint8(convert_half16(codes));
#else
  return to_pairs(convert_float16(codes));
#endif
}
