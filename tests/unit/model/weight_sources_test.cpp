#include "model/weight_sources.h"

#include <cstring>

#include "support/expect_error.h"
#include "support/tiny_model.h"

namespace weft {
namespace {

constexpr const char* kEmbedding = "model.embed_tokens.weight";
constexpr const char* kOutput = "lm_head.weight";

std::vector<float> values_of(const MatrixSource& matrix) {
  std::vector<float> values(matrix.rows * matrix.columns);
  EXPECT_EQ(matrix.bytes.size(), sizeof(float) * values.size());
  std::memcpy(values.data(), matrix.bytes.data(), sizeof(float) * values.size());
  return values;
}

class FindWeights : public testing::Test {
 protected:
  WeightSources find() { return find_weights(checkpoint.emplace(model.write())); }
  const std::vector<float>& written(const std::string& name) {
    return model.tensors.at(name).values;
  }

  // Stacks the matrices as one, and returns what each held.
  std::vector<std::vector<float>> fuse(const std::string& prefix, const std::string& whole,
                                       const std::vector<std::string>& parts) {
    TinyModel::Tensor& fused = model.tensors[prefix + whole + "_proj.weight"] = {{0, 64}};
    std::vector<std::vector<float>> originals;
    for (const std::string& part : parts) {
      const TinyModel::Tensor tensor =
          model.tensors.extract(prefix + part + "_proj.weight").mapped();
      fused.shape[0] += tensor.shape[0];
      fused.values.insert(fused.values.end(), tensor.values.begin(), tensor.values.end());
      originals.push_back(tensor.values);
    }
    return originals;
  }

  TinyModel model;
  std::optional<Checkpoint> checkpoint;
};

TEST_F(FindWeights, EachTensorGoesToItsPlaceWithItsBias) {
  model.add_vector("model.layers.1.self_attn.k_proj.bias", TinyModel::kKvWidth);
  const WeightSources weights = find();
  const LayerSources& layer = weights.layers.at(1);
  for (const auto& [linear, name] : {std::pair{&layer.q, "self_attn.q"},
                                     {&layer.k, "self_attn.k"},
                                     {&layer.v, "self_attn.v"},
                                     {&layer.attention_out, "self_attn.o"},
                                     {&layer.gate, "mlp.gate"},
                                     {&layer.up, "mlp.up"},
                                     {&layer.down, "mlp.down"}}) {
    EXPECT_EQ(values_of(linear->matrix),
              written(fmt::format("model.layers.1.{}_proj.weight", name)));
    EXPECT_EQ(linear->matrix.interleaved_head, 0);
    EXPECT_EQ(linear->bias.empty(), linear != &layer.k);
  }
  EXPECT_EQ(layer.k.bias, written("model.layers.1.self_attn.k_proj.bias"));
  EXPECT_EQ(layer.attention_norm, written("model.layers.1.input_layernorm.weight"));
  EXPECT_EQ(layer.feed_forward_norm, written("model.layers.1.post_attention_layernorm.weight"));
  EXPECT_EQ(weights.output_norm, written("model.norm.weight"));
  EXPECT_EQ(weights.matrices().size(), 2u * 7 + 1);
}

TEST_F(FindWeights, TiedEmbeddingsLoadUnderEitherNameOrBoth) {
  model.config["tie_word_embeddings"] = "true";
  const auto all = model.tensors;
  for (const auto& [absent, embedding, output] : {std::array{"", kEmbedding, kOutput},
                                                  {kOutput, kEmbedding, kEmbedding},
                                                  {kEmbedding, kOutput, kOutput}}) {
    model.tensors = all;
    model.tensors.erase(absent);
    const WeightSources weights = find();
    EXPECT_EQ(values_of(weights.embedding), written(embedding)) << absent;
    EXPECT_EQ(values_of(weights.output.matrix), written(output)) << absent;
  }
}

TEST_F(FindWeights, FusedProjectionsAreCutApart) {
  model.config["model_type"] = R"("phi3")";
  std::vector<std::vector<float>> qkv;
  std::vector<std::vector<float>> gate_up;
  for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
    qkv = fuse(layer + "self_attn.", "qkv", {"q", "k", "v"});
    gate_up = fuse(layer + "mlp.", "gate_up", {"gate", "up"});
  }
  const LayerSources layer = find().layers.at(1);
  EXPECT_EQ(qkv, (std::vector{values_of(layer.q.matrix), values_of(layer.k.matrix),
                              values_of(layer.v.matrix)}));
  EXPECT_EQ(gate_up, (std::vector{values_of(layer.gate.matrix), values_of(layer.up.matrix)}));
}

TEST_F(FindWeights, AnUntiedModelWithoutItsOutputMatrixIsAnError) {
  model.tensors.erase(kOutput);
  EXPECT_THAT([&] { find(); }, fails_with("'lm_head.weight' is missing"));
}

TEST_F(FindWeights, AFamilyWithHeadNormsNeedsThem) {
  model.config["model_type"] = R"("qwen3")";
  EXPECT_THAT([&] { find(); }, fails_with("'model.layers.0.self_attn.q_norm.weight' is missing"));
}

TEST_F(FindWeights, AWrongShapeIsAnErrorWithBothShapes) {
  model.add_matrix("model.layers.1.mlp.up_proj.weight", 64, 96);
  EXPECT_THAT([&] { find(); }, fails_with("layers.1.mlp.up_proj.weight", "[64, 96]", "[96, 64]"));
}

TEST_F(FindWeights, ATensorWithNoPlaceIsAnErrorUnlessItIsARopeTable) {
  model.add_vector("model.layers.0.self_attn.rotary_emb.inv_freq", 8);
  EXPECT_NO_THROW(find());
  model.config["num_hidden_layers"] = "1";
  EXPECT_THAT([&] { find(); }, fails_with("'model.layers.1.", "has no place", "1 layers"));
}

TEST(QuantizeAtLoad, SparesTheEmbeddingTheOutputAndWidthsThatDoNotFit) {
  TinyModel wide(256);
  const Checkpoint checkpoint(wide.write());
  const WeightSources weights = find_weights(checkpoint, DType::Q4_K);
  EXPECT_EQ(weights.layers[0].up.matrix.keep_as, DType::Q4_K);
  EXPECT_EQ(weights.layers[0].down.matrix.keep_as, DType::Q8_0);  // 96 wide
  EXPECT_EQ(weights.output.matrix.keep_as, DType::Q8_0);
  EXPECT_EQ(weights.embedding.keep_as, DType::F32);

  TinyModel odd(40);
  const Checkpoint odd_checkpoint(odd.write());
  const WeightSources odd_weights = find_weights(odd_checkpoint, DType::Q4_0);
  EXPECT_EQ(odd_weights.layers[0].up.matrix.keep_as, DType::F32);
  EXPECT_EQ(odd_weights.layers[0].down.matrix.keep_as, DType::Q4_0);
}

}  // namespace
}  // namespace weft
