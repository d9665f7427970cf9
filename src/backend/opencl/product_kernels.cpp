#include "backend/opencl/product_kernels.h"

#include <fmt/core.h>

namespace weft::opencl {
namespace {

using gpu::InputForm;

constexpr int kLargeTiles = 4;

Program on_weights(std::string_view file, const Target& target, const gpu::PackedFormat& format) {
  const bool is_signed = format.codes == gpu::Codes::Bits8 || format.codes == gpu::Codes::Table4;
  Program program(file, target);
  program.define("BITS", gpu::code_bits(format.codes))
      .define("SCALES", static_cast<int>(format.scales))
      .define("OFFSET", is_signed ? 0 : format.offset)
      .define("PIECE_BYTES", format.piece_bytes);
  for (int word = 0; format.codes == gpu::Codes::Table4 && word < 4; ++word) {
    program.define(fmt::format("TABLE_{}", word), static_cast<int>(format.table[word]));
  }
  return program;
}

Program without_matrix_step(std::string_view file, const Target& target,
                            const gpu::PackedFormat& format) {
  return on_weights(file, target, format).define("BF16", format.codes == gpu::Codes::BF16);
}

ProductKernel tiled_kernel(const Target& target, const gpu::PackedFormat& format, int tokens,
                           bool is_exact) {
  const int lanes = is_exact ? 1 : target.lanes;
  // A team's sums take 16 registers for each block of rows and of tokens. With DPAS it has 256.
  const bool has_few_registers = is_exact || target.path == Path::Dot;
  const int row_blocks = lanes == 16 || (lanes == 8 && has_few_registers) ? 1 : 2;
  const int items_for_8_tokens = kLargeTiles * gpu::kStripRows / row_blocks;
  const int token_blocks = std::max(has_few_registers ? 1
                                    : tokens > 32     ? 4
                                                      : 2,
                                    items_for_8_tokens * tokens / 8 / target.max_items);
  return {on_weights("tiled.cl", target, format)
              .with_matrix_step(target, lanes, gpu::half_for(format.codes))
              .define("GROUP_TOKENS", tokens)
              .define("ROW_BLOCKS", row_blocks)
              .define("TOKEN_BLOCKS", token_blocks),
          is_exact ? "product.plain_tiled" : "product.tiled",
          "tiled",
          is_exact ? InputForm::FloatTiles : InputForm::Tiles,
          kLargeTiles,
          items_for_8_tokens * tokens / 8 / token_blocks};
}

}  // namespace

int most_group_tokens(const Target& target) {
  if (target.max_items < 256) return 32;
  return target.path == Path::Dot ? 64 : 128;
}

ProductKernel product_kernel(const Target& target, const gpu::PackedFormat& format,
                             int group_tokens, bool is_exact) {
  const bool in_integers = !is_exact && target.path == Path::Dot && gpu::has_scales(format.codes);
  if (group_tokens <= gpu::kFewTokens) {
    return {without_matrix_step("few.cl", target, format).define("DOT", in_integers),
            in_integers ? "product.dot" : "product.plain",
            "few",
            in_integers ? InputForm::Bytes : InputForm::Floats,
            1,
            target.is_cpu ? 64 : target.max_items};
  }
  if (!in_integers) return tiled_kernel(target, format, group_tokens, is_exact);
  return {without_matrix_step("dot_tiled.cl", target, format).define("GROUP_TOKENS", group_tokens),
          "product.dot_tiled",
          "dot_tiled",
          InputForm::Bytes,
          kLargeTiles,
          2 * group_tokens};
}

Program embedding_program(const Target& target, const gpu::PackedFormat& format) {
  return without_matrix_step("embed.cl", target, format);
}

Program preparation_program(const Target& target, const gpu::Preparation& preparation) {
  Program program("prepare.cl", target);
  program.define("BF16",
                 preparation.form == InputForm::Tiles && preparation.half == gpu::Half::BF16);
  switch (preparation.form) {
    case InputForm::Tiles: return program.define("TILES");
    case InputForm::FloatTiles: return program.define("FLOAT_TILES");
    case InputForm::Bytes:
      return program.define("BYTES").define("PAIR_STRIDE", 8 / preparation.plane_bits);
    default: return program.define("FLOATS");
  }
}

}  // namespace weft::opencl
