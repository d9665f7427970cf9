#pragma once

#include "backend/gating.h"
#include "backend/gpu/device.h"
#include "backend/gpu/half.h"
#include "backend/gpu/matrix/packed_format.h"

// What the kernels of a matrix product take. A tile is two strips: consecutive ones of one matrix,
// or the same one of a gate and of its up projection. A slot is a token's place in the prepared
// activations and in the output.
namespace weft::gpu {

inline constexpr int kTileRows = 2 * kStripRows;
inline constexpr int kFewTokens = 8;  // Groups start at multiples of this many slots.
inline constexpr int kMaxParts = 4;

// Activations, padded to whole pieces. In Fragments and Cores, `step` j and `half` h of a piece
// hold columns 32t + 4j + 2h and the next, for t from 0 to 3.
enum class InputForm {
  Floats,     // [slot][column]
  Fragments,  // [piece][slot / 8][step / 2][slot % 8][t][step % 2][half]: a lane's own operands.
  Cores,      // [piece][slot / 8][step][half][slot % 8][t]: as matrix instructions read them.
  // OpenCL's. kernels/prepare.cl draws them.
  Tiles,
  FloatTiles,
  Bytes,
};

// Normalises and rounds activations. Item i goes to slot `slots[i]`, or to slot i without them. It
// comes from row i / items_per_row, or from the row of its slot if that is 0.
struct Preparation {
  const float* in;
  const float* norm;
  float epsilon;
  int columns;
  int items;
  int items_per_row;
  const int* slots;
  void* out;
  int slot_count;  // A multiple of kFewTokens.
  InputForm form;
  Half half;
  int plane_bits;  // For Bytes: of the weights' low plane, which sets the order of columns.
};

// Consecutive slots that one expert takes. One with no tokens is passed over.
struct Group {
  int expert;
  int first;
  int tokens;
};

// One matrix, or one for each expert.
struct ProductPart {
  const std::byte* weights;
  const float* bias;
  float* out;
  int rows;
  float soft_cap;
  int first_block;  // In the launch.
};

struct Product {
  PackedFormat format;
  int columns;
  int pieces;
  ProductPart parts[kMaxParts];
  int part_count;
  int row_blocks;

  bool accumulate;
  bool paired;  // The second part is the first one's up projection, and has no blocks of its own.
  const float* given_up;  // Or it has been computed already.
  int given_width;
  Gating gating;

  const void* in;
  int slot_count;
  // For product.single, which takes the floats of row slot / items_per_row as they are.
  const float* norm;
  float epsilon;
  int items_per_row;

  // Without `groups`, the tokens are cut into groups of `group_tokens`.
  const Group* groups;
  int group_count;
  int group_tokens;
  int tokens;

  int splits;  // Along the columns.
  int split_pieces;
  float* partials;   // [split][row block][token][row], if blocks split them.
  int pieces_ahead;  // How far ahead of its loads a warp prefetches.
  int stages;
};

// Tiles in a block.
inline constexpr int kFewTiles = 1;
inline constexpr int kPlainTiles = 4;
inline constexpr int kTensorTiles = 8;
inline constexpr int kPlainTokens = 64;
inline constexpr int kMaxFewSplits = 16;

constexpr Half half_for(Codes codes) { return codes == Codes::F16 ? Half::F16 : Half::BF16; }

void prepare_input(Device& device, const Preparation& preparation);

// Of shared memory, for each split of the two kernels below.
constexpr int few_warp_bytes(const PackedFormat& format, int stages) {
  return 2 * kPieceColumns + stages * 2 * format.piece_bytes;
}

void multiply_single(Device& device, const Product& product);
void multiply_few(Device& device, const Product& product);
void multiply_tiled(Device& device, const Product& product);      // Groups of 32 or 128.
void multiply_warpgroup(Device& device, const Product& product);  // Of 32, 64, 128 or 256.
void join_splits(Device& device, const Product& product);
void multiply_plain(Device& device, const Product& product);
void multiply_plain_tiled(Device& device, const Product& product);

struct Lookup {
  PackedShape shape;
  const std::byte* weights;
  const int* tokens;
  const int* previous;
  int rows;
  float scale;
  float* out;
};

void look_up(Device& device, const Lookup& lookup);

}  // namespace weft::gpu
