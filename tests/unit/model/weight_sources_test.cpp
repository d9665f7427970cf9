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
  for (const auto& [part, name] : {std::pair{Part::Query, "self_attn.q"},
                                   {Part::Key, "self_attn.k"},
                                   {Part::Value, "self_attn.v"},
                                   {Part::MixerOut, "self_attn.o"},
                                   {Part::Gate, "mlp.gate"},
                                   {Part::Up, "mlp.up"},
                                   {Part::Down, "mlp.down"}}) {
    const LinearSource& linear = layer.linears.at(part);
    EXPECT_EQ(values_of(linear.matrix),
              written(fmt::format("model.layers.1.{}_proj.weight", name)));
    EXPECT_EQ(linear.matrix.interleaved_head, 0);
    EXPECT_EQ(linear.bias.empty(), part != Part::Key);
  }
  EXPECT_EQ(layer.linears.at(Part::Key).bias, written("model.layers.1.self_attn.k_proj.bias"));
  EXPECT_EQ(layer.vectors.at(Part::MixerNorm), written("model.layers.1.input_layernorm.weight"));
  EXPECT_EQ(layer.vectors.at(Part::FeedForwardNorm),
            written("model.layers.1.post_attention_layernorm.weight"));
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
  const auto values = [&](Part part) { return values_of(layer.linears.at(part).matrix); };
  EXPECT_EQ(qkv, (std::vector{values(Part::Query), values(Part::Key), values(Part::Value)}));
  EXPECT_EQ(gate_up, (std::vector{values(Part::Gate), values(Part::Up)}));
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

class FindExperts : public FindWeights {
 protected:
  FindExperts() {
    model.config["model_type"] = R"("mixtral")";
    model.config["num_local_experts"] = "3";
    std::erase_if(model.tensors,
                  [](const auto& x) { return x.first.find(".mlp.") != x.first.npos; });
    for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
      model.add_matrix(layer + "block_sparse_moe.gate.weight", 3, 64);
      for (int expert = 0; expert < 3; ++expert) {
        const std::string prefix = fmt::format("{}block_sparse_moe.experts.{}.", layer, expert);
        model.add_matrix(prefix + "w1.weight", 96, 64);
        model.add_matrix(prefix + "w2.weight", 64, 96);
        model.add_matrix(prefix + "w3.weight", 96, 64);
      }
    }
  }
};

TEST_F(FindExperts, EveryExpertCountsAmongTheMatrices) {
  EXPECT_EQ(find().matrices().size(), 2u * (4 + 1 + 3 * 3) + 1);
}

TEST_F(FindExperts, AMissingExpertIsNamed) {
  model.tensors.erase("model.layers.1.block_sparse_moe.experts.2.w3.weight");
  EXPECT_THAT([&] { find(); }, fails_with("1.block_sparse_moe.experts.2.w3.weight' is missing"));
}

TEST_F(FindExperts, QuantizingTakesTheExpertsAndSparesTheRouter) {
  const Checkpoint mixtral(model.write());
  const LayerSources layer = find_weights(mixtral, DType::Q4_0).layers.at(1);
  EXPECT_EQ(layer.stacks.at(Part::ExpertDown).matrices.at(2).keep_as, DType::Q4_0);
  EXPECT_EQ(layer.linears.at(Part::Router).matrix.keep_as, DType::F32);
}

TEST(QuantizeAtLoad, SparesTheEmbeddingTheOutputAndWidthsThatDoNotFit) {
  TinyModel wide(256);
  const Checkpoint checkpoint(wide.write());
  const WeightSources weights = find_weights(checkpoint, DType::Q4_K);
  EXPECT_EQ(weights.layers[0].linears.at(Part::Up).matrix.keep_as, DType::Q4_K);
  EXPECT_EQ(weights.layers[0].linears.at(Part::Down).matrix.keep_as, DType::Q8_0);  // 96 wide
  EXPECT_EQ(weights.output.matrix.keep_as, DType::Q8_0);
  EXPECT_EQ(weights.embedding.keep_as, DType::F32);

  TinyModel odd(40);
  const Checkpoint odd_checkpoint(odd.write());
  const WeightSources odd_weights = find_weights(odd_checkpoint, DType::Q4_0);
  EXPECT_EQ(odd_weights.layers[0].linears.at(Part::Up).matrix.keep_as, DType::F32);
  EXPECT_EQ(odd_weights.layers[0].linears.at(Part::Down).matrix.keep_as, DType::Q4_0);
}

}  // namespace
}  // namespace weft
