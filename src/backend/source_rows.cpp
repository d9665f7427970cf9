#include "backend/source_rows.h"

#include <cstring>

#include "base/arithmetic.h"
#include "formats/convert.h"

namespace weft {
namespace {

std::byte* stored_part(std::byte* row_scratch, int columns) {
  return row_scratch + sizeof(float) * columns;
}

// All the rows at once, because they share the file's cache lines and pages.
template <size_t ElementBytes>
void gather_transposed(const MatrixSource& source, int first, std::span<std::byte* const> rows) {
  size_t offsets[kMaxRowsRead];
  for (size_t row = 0; row < rows.size(); ++row) {
    offsets[row] = source.stored_row(first + row) * ElementBytes;
  }
  const size_t columns = source.columns;
  const size_t stride = source.transposed_rows * ElementBytes;
  const std::byte* in = source.bytes.data();
  for (size_t column = 0; column < columns; ++column, in += stride) {
    for (size_t row = 0; row < rows.size(); ++row) {
      std::memcpy(rows[row] + column * ElementBytes, in + offsets[row], ElementBytes);
    }
  }
}

// To GGUF's MXFP4: the exponent, and then weights i and i + 16 in byte i.
void join_split_row(const MatrixSource& source, int index, std::byte* __restrict out) {
  const size_t blocks = source.columns / 32;
  const std::byte* scales = source.split_scales.data() + source.stored_row(index) * blocks;
  const std::byte* codes = source.bytes.data() + source.stored_row(index) * blocks * 16;
  for (size_t block = 0; block < blocks; ++block, codes += 16, out += 17) {
    out[0] = scales[block];
    for (int i = 0; i < 8; ++i) {
      out[1 + 2 * i] = (codes[i] & std::byte{0x0f}) | codes[i + 8] << 4;
      out[2 + 2 * i] = codes[i] >> 4 | (codes[i + 8] & std::byte{0xf0});
    }
  }
}

// Finds rows in their type's usual layout, putting them together in `scratch` if need be.
void find_rows(const MatrixSource& source, int first, std::span<const std::byte*> rows,
               std::byte* scratch) {
  std::byte* joined[kMaxRowsRead];
  for (int row = 0; row < std::ssize(rows); ++row) {
    joined[row] = stored_part(scratch + row * row_scratch_bytes(source.columns), source.columns);
    rows[row] = source.has_whole_rows() ? source.row(first + row) : joined[row];
    if (!source.split_scales.empty()) join_split_row(source, first + row, joined[row]);
  }
  if (source.transposed_rows == 0) return;
  const auto gather = source.type == DType::F32 ? gather_transposed<4> : gather_transposed<2>;
  gather(source, first, {joined, rows.size()});
}

// A row of the source in `type`.
const std::byte* converted_row(const MatrixSource& source, const std::byte* row, DType type,
                               std::byte* scratch) {
  const std::span<float> floats(reinterpret_cast<float*>(scratch), source.columns);
  if (source.keep_as != source.type) {
    dequantize(source.type, row, floats);
    quantize(source.keep_as, floats, stored_part(scratch, source.columns));
    row = stored_part(scratch, source.columns);
  }
  if (type == source.keep_as) return row;
  dequantize(source.keep_as, row, floats);
  return scratch;
}

}  // namespace

// Room for a row as floats, and then as stored bytes.
size_t row_scratch_bytes(int columns) { return 2 * sizeof(float) * round_up(columns, 8); }

void read_rows(const MatrixSource& source, DType type, int first, std::span<const std::byte*> rows,
               std::byte* scratch) {
  find_rows(source, first, rows, scratch);
  for (const std::byte*& row : rows) {
    row = converted_row(source, row, type, scratch);
    scratch += row_scratch_bytes(source.columns);
  }
}

}  // namespace weft
