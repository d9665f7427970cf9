#pragma once

#include <memory>
#include <vector>

#include "model/weight_sources.h"

namespace weft {

struct DecoderLimits {
  int max_seq_len = 0;
  int max_rows = 0;     // Tokens in a step.
  int max_outputs = 0;  // Rows with logits in a step.
};

// Device memory for one step's activations and logits.
size_t decoder_buffer_bytes(const ModelSpec& spec, const DecoderLimits& limits);

// The one decoder: a model's weights on a back end, and the operations that make a step.
class Decoder {
 public:
  Decoder(Backend& backend, const ModelSpec& spec, const WeightSources& sources,
          const DecoderLimits& limits, bool repack);

  // Queues a step, which writes its K and V to `pool` and chooses a token for each output row.
  StepTicket enqueue(const StepInput& input, std::span<const SampleRow> samples, Buffer& pool);

  // [output rows][vocabulary], of the last step.
  const Buffer& logits() const { return *logits_; }

 private:
  struct Layer {
    Norm attention_norm;
    Linear q, k, v;
    Norm q_norm, k_norm;
    Linear attention_out;
    Norm feed_forward_norm;
    Linear gate, up, down;
  };

  struct Rope {
    const Buffer* frequencies;
    Buffer* table;
    int pairs;
    float scale;
  };

  void attend(int index, int rows, Buffer& pool);
  void add_to_hidden(const Layer& layer, int rows);

  Backend& backend_;
  ModelSpec spec_;
  std::vector<std::unique_ptr<Resource>> resources_;
  const Embedding* embedding_;
  std::vector<Layer> layers_;
  std::vector<Rope> ropes_;
  Norm output_norm_;
  Linear output_;
  Buffer *hidden_, *q_, *k_, *v_, *attended_, *inner_, *logits_;
};

}  // namespace weft
