#include "random_weights.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstring>
#include <random>

#include "base/error.h"
#include "base/float16.h"
#include "formats/convert.h"
#include "formats/quant_format.h"

namespace weft::bench {
namespace {

constexpr float kWeightSpread = 0.02f;
// Drawing a gigabyte would take longer than the benchmark, so values repeat. The periods are prime,
// which keeps rows different.
constexpr size_t kFloatPeriod = 262'139;
constexpr size_t kBlockPeriod = 16'381;
constexpr size_t kStartingBlocks = 1021;

using Bytes = std::vector<std::byte>;

// Of a block's f16 scale. That of its minimums, if it has any, follows.
size_t scale_offset(DType type) {
  switch (type) {
    case DType::Q2_K: return 80;
    case DType::Q3_K: return 108;
    case DType::Q6_K: return 208;
    default: return 0;
  }
}

void set_scales(DType type, Bytes& blocks, float scale, float min_scale) {
  const uint16_t halves[] = {float_to_f16(scale), float_to_f16(min_scale)};
  for (size_t at = scale_offset(type); at < blocks.size(); at += info(type).block_bytes) {
    std::memcpy(&blocks[at], halves, quant_format(type).has_min ? 4 : 2);
  }
}

struct Moments {
  double mean = 0;
  double mean_square = 0;
};

Moments moments_with_scales(DType type, Bytes& blocks, float scale, float min_scale) {
  set_scales(type, blocks, scale, min_scale);
  std::vector<float> values(size_t{1024} * info(type).block_elements);
  dequantize(type, blocks.data(), values);
  Moments moments;
  for (const double value : values) {
    moments.mean += value / values.size();
    moments.mean_square += value * value / values.size();
  }
  return moments;
}

Bytes random_blocks(DType type) {
  Bytes blocks(kBlockPeriod * info(type).block_bytes);
  std::mt19937 random = seeded_generator();
  for (std::byte& byte : blocks) byte = static_cast<std::byte>(random());
  if (type == DType::MXFP4) {  // Its values spread by 3, and its scale is a power of two.
    for (size_t at = 0; at < blocks.size(); at += info(type).block_bytes) {
      blocks[at] = static_cast<std::byte>(127 - 8 + random() % 2);
    }
    return blocks;
  }
  float centring = 0;
  if (quant_format(type).has_min) {
    centring = -moments_with_scales(type, blocks, 1, 0).mean /
               moments_with_scales(type, blocks, 0, 1).mean;
  }
  const float scale =
      kWeightSpread / std::sqrt(moments_with_scales(type, blocks, 1, centring).mean_square);
  set_scales(type, blocks, scale, scale * centring);
  return blocks;
}

Bytes random_elements(DType type) {
  const size_t size = info(type).block_bytes;
  Bytes bytes(kFloatPeriod * size);
  std::byte* next = bytes.data();
  for (const float value : random_floats(kFloatPeriod, kWeightSpread)) {
    const uint16_t half = type == DType::F16 ? float_to_f16(value) : float_to_bf16(value);
    std::memcpy(next, type == DType::F32 ? static_cast<const void*>(&value) : &half, size);
    next += size;
  }
  return bytes;
}

MappedFile map_repeated(const Bytes& period, size_t bytes) {
  const int file = memfd_create("weights", MFD_CLOEXEC);
  for (size_t done = 0; done < bytes; done += period.size()) {
    if (file < 0 || write(file, period.data(), period.size()) != std::ssize(period)) {
      fail("cannot keep {} bytes of weights in memory: {}", bytes, std::strerror(errno));
    }
  }
  MappedFile mapped(fmt::format("/proc/self/fd/{}", file));
  close(file);
  return mapped;
}

}  // namespace

std::vector<float> random_floats(size_t count, float spread) {
  std::vector<float> values(count);
  std::mt19937 random(count);
  std::normal_distribution<float> normal(0, spread);
  for (size_t i = 0; i < count; ++i) {
    values[i] = i < kFloatPeriod ? normal(random) : values[i - kFloatPeriod];
  }
  return values;
}

RandomWeights::RandomWeights(DType type, size_t weights_in_largest_matrix)
    : type_(type),
      file_(map_repeated(is_quantized(type) ? random_blocks(type) : random_elements(type),
                         byte_size(type, weights_in_largest_matrix + kStartingBlocks * 256))) {}

MatrixSource RandomWeights::matrix(int rows, int columns) {
  if (columns % info(type_).block_elements != 0) {
    fail("rows of {} are no whole number of {} blocks; choose other --formats or --models", columns,
         info(type_).name);
  }
  const size_t first = byte_size(type_, matrices_++ % kStartingBlocks * 256);
  const size_t bytes = byte_size(type_, size_t{1} * rows * columns);
  WEFT_ASSERT(first + bytes <= file_.bytes().size());
  return {.type = type_,
          .rows = rows,
          .columns = columns,
          .bytes = file_.bytes().subspan(first, bytes)};
}

}  // namespace weft::bench
