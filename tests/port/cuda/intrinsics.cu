// Vector types, integer and math intrinsics, half and bfloat16. Expected values come from CUDA's
// documentation, from the host's floating-point unit and from the formats' definitions.
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math_constants.h>

#include <algorithm>
#include <cfenv>
#include <climits>
#include <cmath>
#include <cstdint>
#include <random>

#include "device_checks.cuh"

template <class T>
constexpr bool is_laid_out(size_t size, size_t alignment) {
  return sizeof(T) == size && alignof(T) == alignment;
}
static_assert(is_laid_out<char3>(3, 1) && is_laid_out<uchar4>(4, 4) && is_laid_out<short2>(4, 4));
static_assert(is_laid_out<ushort4>(8, 8) && is_laid_out<int2>(8, 8) && is_laid_out<float3>(12, 4));
static_assert(is_laid_out<float4>(16, 16) && is_laid_out<double2>(16, 16));
static_assert(is_laid_out<double3>(24, 8) && is_laid_out<longlong4_16a>(32, 16));
static_assert(is_laid_out<double4_32a>(32, 32) && is_laid_out<dim3>(12, 4));
static_assert(is_laid_out<half>(2, 2) && is_laid_out<nv_bfloat162>(4, 4));

// CUDA's vectors have no operators, so programs define them.
__device__ void operator+=(float3& a, float3 b) { a = {a.x + b.x, a.y + b.y, a.z + b.z}; }

__global__ void check_integers(int* failed_lines) {
  CHECK(__popc(hidden(0xf0f1u)) == 9 && __popcll(hidden(~0ull)) == 64);
  CHECK(__clz(hidden(0)) == 32 && __clz(hidden(5)) == 29 && __clzll(hidden(1ll)) == 63);
  CHECK(__ffs(hidden(0)) == 0 && __ffs(hidden(12)) == 3 && __ffsll(hidden(1ll << 40)) == 41);
  CHECK(__brev(hidden(6u)) == 0x60000000 && __brevll(hidden(1ull)) == 1ull << 63);
  CHECK(__fns(hidden(0xaaaaaaaa), 3, 1) == 3 && __fns(hidden(0xaaaaaaaa), 2, -1) == 1);
  CHECK(__byte_perm(hidden(0x33221100), 0x77665544, 0x0572) == 0x00557722);
  CHECK(__funnelshift_l(hidden(0x80000000), 1, 33) == 3 && __funnelshift_rc(1, hidden(2), 40) == 2);
  CHECK(__mul24(hidden(0x7fffffff), 3) == -3 && __umul24(hidden(0x1000002), 3) == 6);
  CHECK(__mulhi(hidden(-2), 3) == -1 && __umulhi(hidden(~0u), 3) == 2);
  CHECK(__umul64hi(hidden(~0ull), ~0ull) == ~1ull && __mul64hi(hidden(LLONG_MIN), 6) == -3);
  CHECK(__rhadd(hidden(INT_MAX), INT_MAX - 1) == INT_MAX && __uhadd(hidden(~0u), 2) == 0x80000000);
  CHECK(__sad(hidden(-3), 4, 10) == 17 && __usad(hidden(3), 9, 1) == 7);
  CHECK(__dp4a(hidden(0x01ff0203), 0x05040302, 100) == 113);
  CHECK(__dp2a_hi(hidden(0x00020003u), 0x0a140000u, 1u) == 81);
  CHECK(__vaddus4(hidden(0xf0010203), 0x20010101) == 0xff020304);
  CHECK(__vsubss4(hidden(0x807f0005), 0x01ff0102) == 0x807fff03);
  CHECK(__vcmpgts2(hidden(0x0001ffff), 0) == 0xffff0000 && __vabs2(hidden(0xffff0002)) == 0x10002);
  CHECK(__vavgs4(hidden(0xfd03), 0) == 0xfe02 && __vsadu4(hidden(0xff000102), 0x00ff0201) == 512);
  CHECK(min(hidden(-1), 1u) == 1 && max(hidden(size_t{1} << 40), size_t{2}) == size_t{1} << 40);
}

__global__ void check_extrema(int* failed_lines) {
  CHECK(__vimax3_s32(hidden(-5), 3, -9) == 3 && __vimin3_u32(hidden(~0u), 7, 4) == 4);
  CHECK(__vimax_s32_relu(hidden(-5), -3) == 0 && __vimin3_s32_relu(hidden(5), 3, 9) == 3);
  CHECK(__viaddmax_s32(hidden(-5), 9, 3) == 4 && __viaddmin_s32_relu(hidden(-5), 2, 3) == 0);
  CHECK(__viaddmax_u16x2(hidden(0x0001ffff), 0x00010003, 0x00010001) == 0x00020002);
  CHECK(__vimin_s16x2_relu(hidden(0xffff0005), 0x00020003) == 0x00000003);
  bool high = false, low = true;
  CHECK(__vibmin_s32(hidden(2), 2, &high) == 2 && high);
  CHECK(__vibmax_s16x2(hidden(0xffff0005), 0x00020003, &high, &low) == 0x00020005 && !high && low);
}

__device__ bool is_near(double actual, double expected, double tolerance) {
  return fabs(actual - expected) <= tolerance * fabs(expected);
}

__global__ void check_math(int* failed_lines) {
  const float nan = hidden(CUDART_NAN_F);
  float3 sum = make_float3(1, 2, 3);
  sum += sum;
  CHECK(sum.z == 6 && min(nan, 2.0f) == 2 && __saturatef(nan) == 0 && __saturatef(sum.x) == 1);
  CHECK(__float2int_rn(hidden(2.5f)) == 2 && __float2int_rd(hidden(-0.5f)) == -1);
  CHECK(__float2int_rz(hidden(3e9f)) == INT_MAX && __float2uint_ru(hidden(-7.0f)) == 0);
  CHECK(__float2int_rn(nan) == 0 && __float2ll_rn(nan) == LLONG_MIN);
  CHECK(__int2float_rz(hidden(INT_MAX)) == 0x1.fffffep30f &&
        __int2float_ru(hidden(0x1000001)) == 0x1000002);
  CHECK(__double2float_rd(hidden(1e300)) == CUDART_MAX_NORMAL_F);
  CHECK(__hiloint2double(hidden(0x3ff00000), -1) == 0x1.00000ffffffffp0);
  CHECK(__fadd_rn(__fmul_rn(hidden(0x1.001p0f), hidden(0x1.001p0f)), hidden(-1.0f)) == 0x1p-11f);

  CHECK(sinpif(hidden(3.0f)) == 0 && cospi(hidden(1e15 + 1)) == -1 && sinpi(hidden(-0.5)) == -1);
  CHECK(is_near(rsqrtf(hidden(2.0f)), CUDART_SQRT_HALF, 3e-7) &&
        is_near(rcbrt(hidden(8.0)), 0.5, 1e-15));
  CHECK(is_near(erfinv(hidden(0.5)), 0.47693627620446987, 1e-14));
  CHECK(is_near(normcdfinv(hidden(0.975)), 1.959963984540054, 1e-14));
  CHECK(is_near(erfc(erfcinv(hidden(1e-200))), 1e-200, 1e-12) && isinf(erfinvf(hidden(1.0f))));
  CHECK(is_near(erfcx(hidden(10.0)), 0.056140992743822586, 1e-14));
  CHECK(is_near(normcdff(hidden(-1.0f)), 0.15865525393145705, 1e-6));
  CHECK(is_near(norm3df(hidden(2e30f), 3e30f, 6e30f), 7e30, 1e-6));
  CHECK(is_near(__expf(hidden(1.0f)), 2.718281828, 1e-6) &&
        is_near(exp10f(hidden(3.0f)), 1e3, 1e-6));
  CHECK(is_near(__logf(hidden(10.0f)), CUDART_LNT, 1e-6) &&
        is_near(__powf(hidden(2.0f), 5), 32, 1e-5));
  float sine, cosine;
  sincosf(hidden(CUDART_PI_F / 6), &sine, &cosine);
  CHECK(is_near(sine, 0.5, 1e-6) && is_near(cosine * cosine, 0.75, 1e-6));

  const float x = hidden(2.5f);
  CHECK(lroundf(x) == 3 && llround(double{x}) == 3 && lrintf(x) == 2 && llrintf(x) == 2);
  CHECK(nearbyintf(x) == 2 && roundf(-x) == -3 && scalbnf(x, 2) == 10 && ldexpf(x, 1) == 5);
  CHECK(fmodf(x, 2) == 0.5f && ilogbf(x) == 1 && isnan(nan) && signbit(-x) && abs(-x) == x);
  CHECK(is_near(tgammaf(x), 1.329340388, 1e-5) && is_near(pow(x, 2), 6.25, 1e-6));
}

// The Bessel values are from Abramowitz and Stegun, tables 9.1 and 9.2.
__global__ void check_bessel_and_complex(int* failed_lines) {
  CHECK(is_near(j0(hidden(1.0)), 0.7651976866, 1e-9));
  CHECK(is_near(jnf(2, hidden(1.0f)), 0.1149034849, 1e-5));
  CHECK(is_near(y1f(hidden(1.0f)), -0.7812128213, 1e-5));
  const cuComplex z = make_cuComplex(hidden(3.0f), 4);
  const cuComplex sum = cuCfmaf(z, make_cuComplex(1, 2), cuConjf(z));
  CHECK(cuCrealf(sum) == -2 && cuCimagf(sum) == 6 && is_near(cuCabsf(z), 5, 1e-6));
  const cuDoubleComplex ratio =
      cuCdiv(make_cuDoubleComplex(hidden(-5e200), 10e200), make_cuDoubleComplex(3e200, 4e200));
  CHECK(is_near(cuCreal(ratio), 1, 1e-15) && is_near(cuCimag(ratio), 2, 1e-15));
}

__global__ void check_narrow_floats(int* failed_lines) {
  const half one = hidden(1.0f), nan = __ushort_as_half(hidden(0x7e00));
  half2 pair = __floats2half2_rn(hidden(1.5f), -2);
  pair = __hfma2(pair, pair, __half2half2(one)) * pair;
  CHECK(__low2float(pair) == 4.875f && __high2float(pair) == -10);
  CHECK(__hgt2_mask(pair, __float2half2_rn(0)) == 0xffff && !__hbgt2(pair, __float2half2_rn(0)));
  CHECK(__hmax(nan, one) == one && __hisnan(__hmax_nan(nan, one)) &&
        __hisinf(-one / (one - one)) == -1);
  CHECK(!__hne(nan, one) && __hneu(nan, one) && one < one + one && __hmul(2.0f, one) == half(2));
  CHECK(__half2int_rn(__hadd(one, half(1.5f))) == 2 && static_cast<int>(-one) == -1);
  CHECK(__half2float(__int2half_rz(hidden(100000))) == 65504 && hsqrt(half(9) * one) == half(3));
  // Each of these is just beyond a tie that rounding through a float would make exact.
  CHECK(__half_as_ushort(__double2half(hidden(1 + 0x1p-11 + 0x1p-40))) == 0x3c01);
  CHECK(__half2float(__hfma(half(3) * one, half(683), half(0x1p-24f))) == 2050);
  const nv_bfloat16 seven = hidden(7.0f);
  CHECK(__bfloat162float(__hfma(seven, nv_bfloat16(37), nv_bfloat16(-0x1p-60f))) == 258);
  CHECK(__bfloat162float(__int2bfloat16_rn(hidden(0x40400001))) == 0x40800000);
}

void functions_give_the_documented_values() {
  run_checks(check_integers);
  run_checks(check_extrema);
  run_checks(check_math);
  run_checks(check_bessel_and_complex);
  run_checks(check_narrow_floats);
}

constexpr int kHostModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
constexpr int kOperations = 5;

#define IN_EACH_MODE(name, ...)    \
  *out++ = name##_rn(__VA_ARGS__); \
  *out++ = name##_rz(__VA_ARGS__); \
  *out++ = name##_ru(__VA_ARGS__); \
  *out++ = name##_rd(__VA_ARGS__)

__global__ void round_each_way(const float* in, float* out) {
  const float a = in[blockIdx.x], b = in[threadIdx.x];
  out += (blockIdx.x * blockDim.x + threadIdx.x) * kOperations * 4;
  IN_EACH_MODE(__fadd, a, b);
  IN_EACH_MODE(__fmul, a, b);
  IN_EACH_MODE(__fdiv, a, b);
  IN_EACH_MODE(__fsqrt, a);
  IN_EACH_MODE(__fmaf, a, b, a);
}

__global__ void round_each_way(const double* in, double* out) {
  const double a = in[blockIdx.x], b = in[threadIdx.x];
  out += (blockIdx.x * blockDim.x + threadIdx.x) * kOperations * 4;
  IN_EACH_MODE(__dadd, a, b);
  IN_EACH_MODE(__dmul, a, b);
  IN_EACH_MODE(__ddiv, a, b);
  IN_EACH_MODE(__dsqrt, a);
  IN_EACH_MODE(__drcp, a);
}

template <class T>
T on_the_host(int operation, int mode, T first, T second) {
  volatile T a = first, b = second, result = 0;
  std::fesetround(mode);
  switch (operation) {
    case 0: result = a + b; break;
    case 1: result = a * b; break;
    case 2: result = a / b; break;
    case 3: result = std::sqrt(T{a}); break;
    default: result = sizeof(T) == 4 ? std::fma(T{a}, T{b}, T{a}) : 1 / a;
  }
  std::fesetround(FE_TONEAREST);
  return result;
}

template <class T>
void arithmetic_rounds_as_the_host_does() {
  using Limits = std::numeric_limits<T>;
  constexpr int kCount = 96;
  std::vector<T> values{
      0, 1, 3, Limits::max(), Limits::min(), Limits::denorm_min(), Limits::infinity()};
  std::mt19937 random(1);
  while (values.size() < kCount / 2) {
    const int range = values.size() % 2 ? 8 : Limits::max_exponent;
    values.push_back(std::ldexp(std::uniform_real_distribution<T>(0.5, 1)(random),
                                std::uniform_int_distribution<int>(-range, range)(random)));
  }
  for (int i = 0; i < kCount / 2; ++i) values.push_back(-values[i]);
  Buffer<T> in(kCount), out(kCount * kCount * kOperations * 4);
  upload(in, values);
  round_each_way<<<kCount, kCount>>>(in.get(), out.get());
  size_t at = 0;
  for (const T actual : out.read()) {
    const size_t pair = at / 4 / kOperations;
    const T expected = on_the_host(at / 4 % kOperations, kHostModes[at % 4], values[pair / kCount],
                                   values[pair % kCount]);
    ++at;
    if (std::isnan(expected) && std::isnan(actual)) continue;
    EXPECT_EQ(actual, expected);
    EXPECT_EQ(std::signbit(actual), std::signbit(expected));
  }
}

__global__ void narrow_each_way(const float* in, float* out, bool is_half) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out += 4 * i;
  if (is_half) {
    IN_EACH_MODE(__float2half, in[i]);
  } else {
    IN_EACH_MODE(__float2bfloat16, in[i]);
  }
}

// Tries each finite value, and a quarter, half and three quarters of the way to the next.
void narrow_floats_round_between_their_neighbours() {
  for (const bool is_half : {true, false}) {
    const int fraction_bits = is_half ? 10 : 7, bias = is_half ? 15 : 127;
    const int one = 1 << fraction_bits, infinity = (2 * bias + 1) * one;
    const auto value_of = [&](int bits) {
      return std::ldexp(bits % one + (bits < one ? 0 : one),
                        std::max(bits / one, 1) - bias - fraction_bits);
    };
    std::vector<float> values, expected;
    for (int bits = 0; bits < infinity; ++bits) {
      const float low = value_of(bits);
      for (int quarters = 0; quarters < 4; ++quarters) {
        const float next = bits + 1 == infinity ? INFINITY : value_of(bits + 1);
        const float high = quarters == 0 ? low : next;
        const float nearest = quarters + bits % 2 > 2 ? high : low;
        const float value = low + (value_of(bits + 1) - low) * quarters / 4;
        values.insert(values.end(), {value, -value});
        expected.insert(expected.end(), {nearest, low, high, low, -nearest, -low, -low, -high});
      }
    }
    Buffer<float> in(values.size()), out(expected.size());
    upload(in, values);
    narrow_each_way<<<values.size() / 128, 128>>>(in, out, is_half);
    const std::vector<float> actual = out.read();
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(actual[i], expected[i]);
    for (size_t i = 0; i < values.size(); ++i) {
      const float on_host =
          is_half ? float{__float2half(values[i])} : float{__float2bfloat16(values[i])};
      EXPECT_EQ(on_host, expected[4 * i]);
    }
  }
}

struct Sums {
  half halves[2];
  half2 pair;
  nv_bfloat16 bfloats[2];
  nv_bfloat162 bfloat_pair;
};

// Every partial sum is exact. Neighbours share a word, so a careless update would undo another.
__global__ void add_narrow_floats(Sums* sums) {
  const int side = blockIdx.x % 2;
  atomicAdd(&sums->halves[side], half(1 + side));
  atomicAdd(&sums->pair, __floats2half2_rn(1, -1));
  if (threadIdx.x >= 4) return;
  atomicAdd(&sums->bfloats[side], nv_bfloat16(1 + side));
  atomicAdd(&sums->bfloat_pair, __floats2bfloat162_rn(1, -1));
}

void narrow_atomics_lose_nothing() {
  Buffer<Sums> buffer(1);
  add_narrow_floats<<<64, 32>>>(buffer);
  const Sums sums = buffer.read()[0];
  EXPECT_EQ(__half2float(sums.halves[0]), 1024);
  EXPECT_EQ(__half2float(sums.halves[1]), 2048);
  EXPECT_EQ(__high2float(sums.pair), -2048);
  EXPECT_EQ(__bfloat162float(sums.bfloats[0]), 128);
  EXPECT_EQ(__bfloat162float(sums.bfloats[1]), 256);
  EXPECT_EQ(__low2float(sums.bfloat_pair), 256);
}

int main() {
  RUN(functions_give_the_documented_values);
  RUN(arithmetic_rounds_as_the_host_does<float>);
  RUN(arithmetic_rounds_as_the_host_does<double>);
  RUN(narrow_floats_round_between_their_neighbours);
  RUN(narrow_atomics_lose_nothing);
  return verdict();
}
