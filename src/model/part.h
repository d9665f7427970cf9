#pragma once

#include <span>
#include <string_view>

namespace weft {

// The role of a tensor in the decoder.
enum class Part {
  // Of the whole model.
  Embedding,
  OutputNorm,
  LayerInputEmbedding,
  LayerInputProjection,
  LayerInputNorm,

  // Around a layer's mixer, which is attention or recurrent.
  MixerNorm,
  MixerOut,
  MixerGate,
  PostMixerNorm,

  Query,
  Key,
  Value,
  FusedQkv,
  QueryNorm,
  KeyNorm,
  ValueNorm,
  Sinks,

  RecurrentQkv,
  RecurrentOut,  // The stored name of such a layer's MixerOut.
  Decay,
  Strength,
  Convolution,
  DecayRates,
  DecayBias,
  RecurrentNorm,

  FeedForwardNorm,
  Gate,
  Up,
  FusedGateUp,
  Down,
  PostFeedForwardNorm,

  Router,
  RouterNorm,
  ExpertsNorm,
  ExpertGate,
  ExpertUp,
  FusedExpertGateUp,
  ExpertDown,
  ExpertScales,
  PostExpertsNorm,
  PostDenseNorm,  // Of the dense block, where there are experts beside it.
  DenseGate,

  LayerInputGate,
  LayerInputOut,
  PostLayerInputNorm,
  OutputScale,
};
inline constexpr int kPartCount = static_cast<int>(Part::OutputScale) + 1;

// A part's name in each format, after the prefix of the model or of its layer. A part may have
// several, of which a file uses one. "{}" stands for an expert's number.
struct PartName {
  Part part;
  std::string_view safetensors;
  std::string_view gguf;
};

// The names that hold unless a family has its own.
std::span<const PartName> common_part_names();

}  // namespace weft
