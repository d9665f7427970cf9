#pragma once

#include <memory>
#include <vector>

#include "model/activations.h"
#include "model/device_weights.h"

namespace weft {

struct DecoderLimits {
  int max_seq_len = 0;
  int max_rows = 0;     // Tokens in a step.
  int max_outputs = 0;  // Rows with logits in a step.
  int max_sequences = 0;
};

// Device memory for one step's activations and logits.
size_t decoder_buffer_bytes(const ModelSpec& spec, const DecoderLimits& limits);

// The one decoder: a model's weights on a back end, and the operations that make a step.
class Decoder {
 public:
  Decoder(Backend& backend, const ModelSpec& spec, const WeightSources& sources,
          const DecoderLimits& limits, bool repack);

  // Queues a step, which writes its K, V and states to `pool` and chooses a token for each output
  // row.
  StepTicket enqueue(const StepInput& input, std::span<const SampleRow> samples, Buffer& pool);

  // [output rows][vocabulary], of the last step.
  const Buffer& logits() const { return *logits_; }

 private:
  struct Rope {
    std::unique_ptr<Buffer> frequencies;
    std::unique_ptr<Buffer> table;
    int pairs = 0;
    float scale = 1;
  };

  void embed();
  void run_layer(int index, Buffer& pool, int outputs);
  void attend(int index, Buffer& pool);
  void recur(int index, Buffer& pool);
  void keep_output_rows(const LayerSpec& layer, int outputs);
  void run_dense_block(const LayerWeights& weights);
  void add_experts(const ExpertSpec& experts, const LayerWeights& weights);
  void add_layer_input(int index);

  // A projection whose matrix is null is left out.
  void project(const Buffer* in, Norm norm, std::initializer_list<op::Projection> projections);
  void add_projected(Linear linear, const Buffer* in, Norm norm);
  void add(const Buffer* base, const Buffer* in, Norm norm, Buffer* out);

  Backend& backend_;
  ModelSpec spec_;
  DeviceWeights weights_;
  Activations buffers_;
  std::vector<Rope> ropes_;
  std::unique_ptr<Buffer> logits_;
  int rows_ = 0;  // Those of the step being queued that still matter.
};

}  // namespace weft
