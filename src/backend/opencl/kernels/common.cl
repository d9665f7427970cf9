// What all programs share. They are OpenCL C 1.2, and the host passes the limits and shapes that
// they are specialised for as macros.

#define INLINE static inline __attribute__((always_inline))
#define ROLLED _Pragma("nounroll")

// A CPU device takes far longer to compile unrolled loops, and its native functions are rough.
#if ON_CPU
#define UNROLL ROLLED
#define FAST_EXP2 exp2
#define FAST_INVERSE(x) (1 / (x))
#else
#define UNROLL _Pragma("unroll")
#define FAST_EXP2 native_exp2
#define FAST_INVERSE native_recip
#endif

// Where sub-groups may have 16 lanes or 32, the compiler takes 32 even if it must then spill.
#ifdef SIXTEEN_LANES
#define KERNEL __attribute__((intel_reqd_sub_group_size(16))) kernel
#else
#define KERNEL kernel
#endif

#define LOG2_E 1.44269504f
#define ITEM ((int)get_local_id(0))
#define ITEMS ((int)get_local_size(0))
#define GROUP(dimension) ((int)get_group_id(dimension))
#define LOCAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define FULL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// The most work-items in a group that uses a reduction. Their number is a multiple of 16.
#define MOST_ITEMS 256

// Every work-item takes part and gets the result. `space` has MOST_ITEMS + 16 values.
#define DEFINE_REDUCTION(name, Type, join)                                   \
  INLINE Type name(local Type* space, Type own) {                            \
    space[ITEM] = own;                                                       \
    LOCAL_BARRIER();                                                         \
    if (ITEM < 16) {                                                         \
      for (int i = ITEM + 16; i < ITEMS; i += 16) own = join(own, space[i]); \
      space[MOST_ITEMS + ITEM] = own;                                        \
    }                                                                        \
    LOCAL_BARRIER();                                                         \
    Type all = space[MOST_ITEMS];                                            \
    for (int i = 1; i < 16; ++i) all = join(all, space[MOST_ITEMS + i]);     \
    return all;                                                              \
  }
#define PLUS(a, b) ((a) + (b))

DEFINE_REDUCTION(group_sum, float, PLUS)

// What RMS normalisation multiplies a row by, besides the weights.
INLINE float inverse_rms(local float* space, global const float* row, int width, float epsilon) {
  float squares = 0;
  for (int i = ITEM; i < width; i += ITEMS) squares += row[i] * row[i];
  return 1 / sqrt(group_sum(space, squares) / width + epsilon);
}

INLINE int ceil_div(int a, int b) { return (a + b - 1) / b; }
INLINE float sigmoid(float x) { return 1 / (1 + exp(-x)); }

// As an integer, so that in a maximum a NaN wins.
INLINE uint magnitude_bits(float x) { return as_uint(x) & 0x7fffffff; }
