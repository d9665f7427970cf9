#include "unit/backend/test_matrix.h"

#include <cstring>

#include "base/float16.h"
#include "formats/convert.h"

namespace weft {
namespace {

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

TestMatrix from_bytes(DType type, int columns, std::string bytes) {
  const int rows = static_cast<int>(bytes.size() / byte_size(type, columns));
  std::vector<float> weights(rows * columns);
  dequantize(type, reinterpret_cast<const std::byte*>(bytes.data()), weights);
  return {.type = type,
          .rows = rows,
          .columns = columns,
          .bytes = std::move(bytes),
          .weights = std::move(weights)};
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
  std::string bytes;
  std::string block(info(type).block_bytes, '\0');
  while (bytes.size() < byte_size(type, rows * columns)) {
    for (char& byte : block) byte = static_cast<char>(random.between(0, 255));
    const std::vector<float> scales = random.floats(2, -0.004f, 0.004f);  // Some are subnormal.
    write_scales(type, scales[0], scales[1], block);
    bytes += block;
  }
  return from_bytes(type, columns, std::move(bytes));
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
  std::vector<std::byte> blocks(byte_size(type, matrix.weights.size()));
  quantize(type, matrix.weights, blocks.data());
  dequantize(type, blocks.data(), matrix.weights);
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
  std::vector<float> weights;
  for (int row = runs.first; row < matrix.rows; ++row) {
    if ((row - runs.first) % runs.period >= runs.length) continue;
    const auto first = matrix.weights.begin() + row * matrix.columns;
    weights.insert(weights.end(), first, first + matrix.columns);
  }
  weights.resize(count * matrix.columns);
  matrix.weights = std::move(weights);
  matrix.rows = count;
  matrix.runs = runs;
  return matrix;
}

}  // namespace weft
