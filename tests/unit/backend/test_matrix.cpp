#include "unit/backend/test_matrix.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/float16.h"
#include "formats/convert.h"
#include "formats/quant_format.h"

namespace weft {
namespace {

// Half a unit in the last place, as a share of the value at most.
constexpr float kBf16Error = 0x1p-8f;
constexpr float kF16Error = 0x1p-11f;

// Where a GGUF block keeps what is not codes, in bytes.
struct BlockFields {
  int scale = 0;
  int min_scale = -1;
  int sub_scales = 0;
  int sub_scale_bytes = 0;
};

BlockFields block_fields(DType type) {
  switch (type) {
    case DType::Q4_1:
    case DType::Q5_1: return {0, 2};
    case DType::Q2_K: return {80, 82, 0, 16};
    case DType::Q3_K: return {108, -1, 96, 12};
    case DType::Q4_K:
    case DType::Q5_K: return {0, 2, 4, 12};
    case DType::Q6_K: return {208, -1, 192, 16};
    case DType::IQ4_XS: return {0, -1, 2, 6};
    default: return {};
  }
}

void write_scales(DType type, float scale, float min_scale, std::string& block) {
  if (type == DType::MXFP4) {  // An exponent alone.
    block[0] = static_cast<char>(std::bit_cast<uint32_t>(scale) >> 23);
    return;
  }
  const BlockFields fields = block_fields(type);
  const uint16_t halves[] = {float_to_f16(scale), float_to_f16(min_scale)};
  std::memcpy(&block[fields.scale], &halves[0], 2);
  if (fields.min_scale >= 0) std::memcpy(&block[fields.min_scale], &halves[1], 2);
}

// A weight is step * value + minimum. This allows for rounding the step, the minimum and the sum.
std::vector<float> rounding_errors(DType type, std::string blocks, std::span<const float> weights) {
  if (!is_quantized(type)) return {};
  std::vector<float> minimums(weights.size());
  if (quant_format(type).has_min) {
    for (size_t first = 0; first < blocks.size(); first += info(type).block_bytes) {
      std::memset(&blocks[first + block_fields(type).scale], 0, 2);
    }
    dequantize(type, reinterpret_cast<const std::byte*>(blocks.data()), minimums);
  }
  std::vector<float> errors(weights.size());
  for (size_t i = 0; i < errors.size(); ++i) {
    const float of_parts =
        kBf16Error * (std::abs(weights[i] - minimums[i]) + std::abs(minimums[i]));
    errors[i] = of_parts + kBf16Error * (std::abs(weights[i]) + of_parts);
  }
  return errors;
}

TestMatrix from_bytes(DType type, int columns, std::string bytes) {
  const int rows = static_cast<int>(bytes.size() / byte_size(type, columns));
  std::vector<float> weights(rows * columns);
  dequantize(type, reinterpret_cast<const std::byte*>(bytes.data()), weights);
  std::vector<float> errors = rounding_errors(type, bytes, weights);
  return {.type = type,
          .rows = rows,
          .columns = columns,
          .bytes = std::move(bytes),
          .weights = std::move(weights),
          .rounding_errors = std::move(errors)};
}

// Random bytes, and then finish(block).
template <class Finish>
TestMatrix random_blocks(Random& random, DType type, int rows, int columns, const Finish& finish) {
  std::string bytes;
  std::string block(info(type).block_bytes, '\0');
  while (bytes.size() < byte_size(type, rows * columns)) {
    for (char& byte : block) byte = static_cast<char>(random.between(0, 255));
    finish(block);
    bytes += block;
  }
  return from_bytes(type, columns, std::move(bytes));
}

float signed_power_of_two(Random& random, int lowest, int highest) {
  const float sign = random.between(0, 1) ? 1 : -1;
  return std::ldexp(sign, random.between(lowest, highest));
}

// Until a sub-scale times a value, less a sub-minimum, fits in 8 bits. Returns the largest.
int shrink_sub_scales(Random& random, DType type, std::string& block) {
  const BlockFields fields = block_fields(type);
  const std::span<char> bytes(&block[fields.sub_scales], fields.sub_scale_bytes);
  switch (type) {
    case DType::Q2_K: return 15;
    case DType::Q3_K: return 32;
    case DType::Q4_K:
    case DType::Q5_K:
      for (int i = 0; i < 12; ++i) bytes[i] &= i < 8 ? 0x07 : 0x77;
      return 7;
    case DType::Q6_K:
      for (char& byte : bytes) byte = static_cast<char>(random.between(-8, 8));
      return 8;
    case DType::IQ4_XS:  // 32 + 1 or 32 + 2.
      bytes[0] = bytes[1] = '\xaa';
      for (char& byte : bytes.subspan(2)) byte = static_cast<char>((byte & 0x11) + 0x11);
      return 2;
    default: return 1;
  }
}

}  // namespace

std::vector<DType> all_types() {
  std::vector<DType> types(kDTypeCount);
  for (int i = 0; i < kDTypeCount; ++i) types[i] = DType{i};
  return types;
}

TestMatrix float_matrix(DType type, int columns, std::span<const float> values) {
  std::string bytes(byte_size(type, values.size()), '\0');
  if (type == DType::F32) std::memcpy(bytes.data(), values.data(), bytes.size());
  for (size_t i = 0; type != DType::F32 && i < values.size(); ++i) {
    const uint16_t bits = type == DType::F16 ? float_to_f16(values[i]) : float_to_bf16(values[i]);
    std::memcpy(&bytes[2 * i], &bits, 2);
  }
  return from_bytes(type, columns, std::move(bytes));
}

TestMatrix random_matrix(Random& random, DType type, int rows, int columns) {
  if (!is_quantized(type)) return float_matrix(type, columns, random.floats(rows * columns));
  return random_blocks(random, type, rows, columns, [&](std::string& block) {
    const std::vector<float> scales = random.floats(2, -0.004f, 0.004f);  // Some are subnormal.
    write_scales(type, scales[0], scales[1], block);
  });
}

TestMatrix power_of_two_matrix(Random& random, DType type, int rows, int columns) {
  if (!is_quantized(type)) return random_matrix(random, type, rows, columns);
  return random_blocks(random, type, rows, columns, [&](std::string& block) {
    const float scale = signed_power_of_two(random, -9, -5);
    write_scales(type, scale, scale * signed_power_of_two(random, 0, 3), block);
  });
}

TestMatrix exact_matrix(Random& random, DType type, int rows, int columns, float size) {
  if (!is_quantized(type)) {
    return float_matrix(type, columns, random.floats(rows * columns, -size, size));
  }
  TestMatrix matrix = random_blocks(random, type, rows, columns, [&](std::string& block) {
    const int largest = shrink_sub_scales(random, type, block) * quant_format(type).max_magnitude;
    const int exponent = std::ilogb(size / largest);
    const float scale = signed_power_of_two(random, exponent, exponent + 1);
    write_scales(type, scale, scale * signed_power_of_two(random, 0, 2), block);
  });
  matrix.rounding_errors.clear();
  return matrix;
}

TestMatrix extreme_matrix(DType type, int columns) {
  // The ends of unsigned fields, of signed bytes and of MXFP4's table.
  constexpr char kFills[] = {'\x00', '\xff', '\x7f', '\x80', '\x77'};
  const BlockFields fields = block_fields(type);
  std::string bytes;
  for (const char codes : kFills) {
    for (const char sub_scales : kFills) {
      std::string block(info(type).block_bytes, codes);
      std::memset(&block[fields.sub_scales], sub_scales, fields.sub_scale_bytes);
      write_scales(type, 0x1p-8f, 0x1p-10f, block);
      for (int done = 0; done < columns; done += info(type).block_elements) bytes += block;
    }
  }
  return from_bytes(type, columns, std::move(bytes));
}

TestMatrix kept_as(TestMatrix matrix, DType type) {
  std::string blocks(byte_size(type, matrix.weights.size()), '\0');
  quantize(type, matrix.weights, reinterpret_cast<std::byte*>(blocks.data()));
  dequantize(type, reinterpret_cast<std::byte*>(blocks.data()), matrix.weights);
  matrix.rounding_errors = rounding_errors(type, blocks, matrix.weights);
  matrix.keep_as = type;
  return matrix;
}

TestMatrix interleaved(TestMatrix matrix, int head_size) {
  const size_t row_bytes = byte_size(matrix.type, matrix.columns);
  std::string bytes;
  for (int head = 0; head < matrix.rows; head += head_size) {
    for (int row = head; row < head + head_size / 2; ++row) {
      bytes.append(matrix.bytes, row * row_bytes, row_bytes);
      bytes.append(matrix.bytes, (row + head_size / 2) * row_bytes, row_bytes);
    }
  }
  matrix.bytes = std::move(bytes);
  matrix.interleaved_head = head_size;
  return matrix;
}

TestMatrix transposed(TestMatrix matrix) {
  const size_t size = byte_size(matrix.type, 1);
  std::string bytes;
  for (int column = 0; column < matrix.columns; ++column) {
    for (int row = 0; row < matrix.rows; ++row) {
      bytes.append(matrix.bytes, (row * matrix.columns + column) * size, size);
    }
  }
  matrix.bytes = std::move(bytes);
  matrix.transposed_rows = matrix.rows;
  return matrix;
}

TestMatrix with_split_scales(TestMatrix matrix) {
  std::string bytes;
  for (size_t block = 0; block < matrix.bytes.size(); block += 17) {
    const auto code = [&](int i) { return matrix.bytes[block + 1 + i % 16] >> (i / 16 * 4) & 15; };
    matrix.split_scales += matrix.bytes[block];
    for (int i = 0; i < 32; i += 2) bytes += static_cast<char>(code(i) | code(i + 1) << 4);
  }
  matrix.bytes = std::move(bytes);
  return matrix;
}

TestMatrix some_rows(TestMatrix matrix, RowRuns runs, int count) {
  for (std::vector<float>* all : {&matrix.weights, &matrix.rounding_errors}) {
    if (all->empty()) continue;
    std::vector<float> kept;
    for (int row = runs.first; row < matrix.rows; ++row) {
      if ((row - runs.first) % runs.period >= runs.length) continue;
      const auto first = all->begin() + row * matrix.columns;
      kept.insert(kept.end(), first, first + matrix.columns);
    }
    kept.resize(count * matrix.columns);
    *all = std::move(kept);
  }
  matrix.rows = count;
  matrix.runs = runs;
  return matrix;
}

double rounding_error(DType weights, double activation) {
  if (weights == DType::F32) return 0;
  if (weights != DType::F16) return kBf16Error * std::abs(activation);
  return kF16Error * std::max(std::abs(activation), 0x1p-14);  // Subnormals are evenly spaced.
}

}  // namespace weft
