#pragma once

#include <optional>
#include <vector>

#include "model/checkpoint.h"

namespace weft {

struct LinearSource {
  MatrixSource matrix;
  std::vector<float> bias;  // Empty if there is none.
};

struct LayerSources {
  std::vector<float> attention_norm;
  LinearSource q, k, v;
  std::vector<float> q_norm, k_norm;  // Empty if there are none.
  LinearSource attention_out;
  std::vector<float> feed_forward_norm;
  LinearSource gate, up, down;
};

// Where each of the decoder's weights lies in a checkpoint, with every shape checked.
struct WeightSources {
  MatrixSource embedding;
  std::vector<LayerSources> layers;
  std::vector<float> output_norm;
  LinearSource output;

  // All but the embedding.
  std::vector<const MatrixSource*> matrices() const;
};

// With `quantize`, float matrices are to be kept in that type. Where their width is no whole number
// of its blocks they take Q8_0, or stay as they are, and a line in the log says so.
WeightSources find_weights(const Checkpoint& checkpoint, std::optional<DType> quantize = {});

}  // namespace weft
