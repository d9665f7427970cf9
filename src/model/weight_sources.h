#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/checkpoint.h"

namespace weft {

struct LinearSource {
  MatrixSource matrix;
  std::vector<float> bias;  // Empty if there is none.
};

struct StackSource {
  std::vector<MatrixSource> matrices;  // One for each expert.
  std::vector<float> bias;             // [experts][rows], or empty.
};

// The parts that a layer has, in the decoder's one form: fused tensors are cut apart, and a norm's
// weights are plain factors.
struct LayerSources {
  std::map<Part, std::vector<float>> vectors;
  std::map<Part, LinearSource> linears;
  std::map<Part, StackSource> stacks;
  float output_scale = 1;
  bool tiled_heads = false;  // As in op::Recur.
};

// What gives each layer an input of its own.
struct LayerInputSources {
  MatrixSource embedding;
  LinearSource projection;
  std::vector<float> norm;
};

// Where each of the decoder's weights lies in a checkpoint, with every shape checked.
struct WeightSources {
  MatrixSource embedding;
  std::optional<LayerInputSources> layer_inputs;
  std::vector<LayerSources> layers;
  std::vector<float> output_norm;
  LinearSource output;

  // All but the embeddings.
  std::vector<const MatrixSource*> matrices() const;
};

// With `quantize`, float matrices are to be kept in that type, except for the small ones that steer
// experts and recurrent state. Where their width is no whole number of its blocks they take Q8_0,
// or stay as they are, and a line in the log says so.
WeightSources find_weights(const Checkpoint& checkpoint, std::optional<DType> quantize = {});

}  // namespace weft
