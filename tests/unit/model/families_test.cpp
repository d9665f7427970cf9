#include <cmath>
#include <tuple>

#include "model/checkpoint.h"
#include "support/expect_error.h"
#include "support/tiny_model.h"

namespace weft {
namespace {

using testing::ElementsAre;

class Families : public testing::Test {
 protected:
  Families() {
    model.tensors.clear();
    model.add_vector("model.norm.weight", 64);
  }

  Checkpoint open_only(const JsonFields& config) {
    model.config = config;
    return Checkpoint(model.write());
  }

  ModelSpec spec(const std::string& family, JsonFields changes = {}) {
    changes["model_type"] = '"' + family + '"';
    changes.insert(base.begin(), base.end());
    return open_only(changes).spec();
  }

  TinyModel model;
  const JsonFields base = model.config;
};

template <class Read>
auto of_each_layer(const ModelSpec& spec, Read read) {
  std::vector<std::decay_t<std::invoke_result_t<Read, const LayerSpec&>>> values;
  values.reserve(spec.layers.size());
  for (const LayerSpec& layer : spec.layers) values.push_back(std::invoke(read, layer));
  return values;
}

TEST_F(Families, NullTurnsOffWhatAnAbsentKeyLeavesOn) {
  EXPECT_EQ(spec("mistral").layers[1].window, 4096);
  EXPECT_EQ(spec("mistral", {{"sliding_window", "null"}}).layers[1].window, 0);
  EXPECT_EQ(spec("gemma2").score_cap, 50);
  EXPECT_EQ(spec("gemma2").logit_cap, 30);
  EXPECT_EQ(spec("gemma2", {{"attn_logit_softcapping", "null"}}).score_cap, 0);
}

TEST_F(Families, ATextConfigAsShortAsThatOfGemma3GivesTheWholeModel) {
  const Checkpoint checkpoint =
      open_only({{"model_type", R"("gemma3")"}, {"eos_token_id", "[1, 106]"}, {"text_config", R"({
      "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34,
      "rope_scaling": {"factor": 8.0, "rope_type": "linear"}, "sliding_window": 1024})"}});
  const ModelSpec& read = checkpoint.spec();
  EXPECT_EQ(std::tuple(read.vocabulary, read.context, read.tied_embeddings, read.ropes.size()),
            std::tuple(262208, 131072, true, 2u));
  const auto [heads, kv_heads, head_size] = read.layers[0].shape;
  EXPECT_EQ(std::tuple(heads, kv_heads, head_size), std::tuple(8, 4, 256));
  for (int i = 0; i < 34; ++i) {
    EXPECT_EQ(read.layers[i].window, i % 6 == 5 ? 0 : 1024) << i;
    // Pair 64 of 128 turns at 1 / sqrt(theta).
    EXPECT_FLOAT_EQ(read.ropes[read.layers[i].rope].frequencies[64], i % 6 == 5 ? 1e-3 / 8 : 1e-2);
  }
  EXPECT_THAT(checkpoint.generation_defaults().end_tokens, ElementsAre(1, 106));
}

TEST_F(Families, AnErrorInATextConfigNamesTheWholeKey) {
  JsonFields config = {{"model_type", R"("gemma3")"}};
  EXPECT_THAT([&] { open_only(config); }, fails_with("'text_config' is missing"));
  config["text_config"] = R"({"hidden_size": 0})";
  EXPECT_THAT([&] { open_only(config); }, fails_with("'text_config.hidden_size' is 0"));
  config["quantization_config"] = R"({"quant_method": "fp8"})";
  EXPECT_THAT([&] { open_only(config); }, fails_with("'quantization_config'"));
}

TEST_F(Families, ALayerSharesWithTheLastOfItsKindThatHasKAndV) {
  const ModelSpec read = spec(
      "gemma4_text",
      {{"num_hidden_layers", "9"}, {"sliding_window_pattern", "3"}, {"num_kv_shared_layers", "4"}});
  const auto source = [](const LayerSpec& layer) { return layer.kv_source.value_or(-1); };
  EXPECT_THAT(of_each_layer(read, source), ElementsAre(-1, -1, -1, -1, -1, 2, 4, 4, 2));
}

TEST_F(Families, ALayersOwnSettingsMayBeUnderAPaddedNumber) {
  const auto size = [](const LayerSpec& layer) { return layer.shape.head_size; };
  const auto sizes = [&](const JsonFields& changes) {
    return of_each_layer(spec("gemma4_text", changes), size);
  };
  EXPECT_THAT(sizes({}), ElementsAre(16, 512));
  EXPECT_THAT(sizes({{"per_layer_config", R"({"01": {"head_dim": 48}})"}}), ElementsAre(16, 48));
  EXPECT_THAT(sizes({{"per_layer_config", "{}"}}), ElementsAre(16, 16));
}

TEST_F(Families, RecurrentLayersComeBetweenFullOnes) {
  const ModelSpec read = spec("qwen3_5_text", {{"num_hidden_layers", "5"}});
  const auto recurs = [](const LayerSpec& layer) { return layer.recurrent.has_value(); };
  EXPECT_THAT(of_each_layer(read, recurs), ElementsAre(true, true, true, false, true));
}

TEST_F(Families, ABadValueIsAnErrorThatNamesTheKey) {
  const std::array<const char*, 4> cases[] = {
      {"mixtral", "num_local_experts", "0", "is 0"},
      {"mixtral", "num_local_experts", "1e9", "is 1000000000"},
      {"mixtral", "num_experts_per_tok", "9", "is 9, but must be from 1 to 8"},
      {"qwen3_moe", "decoder_sparse_step", "0", "is 0"},
      {"qwen3_moe", "mlp_only_layers", R"(["0"])", "must be a list of numbers"},
      {"gemma2", "hidden_activation", R"("relu")", "is 'relu'"},
      {"gemma2", "attn_logit_softcapping", "-1", "is -1"},
      {"gemma2", "query_pre_attn_scalar", "0", "is 0"},
      {"gemma3_text", "sliding_window_pattern", "0", "is 0"},
      {"gemma3_text", "rope_local_base_freq", "1", "is 1"},
      {"gemma3_text", "use_bidirectional_attention", "true", "makes this an encoder"},
      {"gemma4_text", "use_bidirectional_attention", R"("all")", "makes this an encoder"},
      {"gemma4_text", "num_kv_shared_layers", "2", "is 2"},
      {"gemma4_text", "num_kv_shared_layers", "1", "leaves layer 1 no layer"},
      {"gemma4_text", "vocab_size_per_layer_input", "258", "is 258"},
      {"gemma4_text", "hidden_size_per_layer_input", "1e9", "is 1000000000"},
      {"gemma4_text", "per_layer_config", "[1]", "must be an object"},
      {"gpt_oss", "swiglu_limit", "0", "is 0"},
      {"llama", "layer_types", R"(["linear_attention", "full_attention"])", "has 'linear_"},
      {"qwen3_5_text", "layer_types", R"(["sliding_attention", "full_attention"])", "has 'slid"},
      {"qwen3_5_text", "full_attention_interval", "0", "is 0"},
      {"qwen3_5_text", "linear_num_value_heads", "24", "is 24, but must be a multiple of 16"},
      {"qwen3_5_text", "linear_value_head_dim", "24", "is 24, but must be a multiple of 16"},
      {"qwen3_5_text", "linear_conv_kernel_dim", "0", "is 0"},
  };
  for (const auto& test : cases) {
    const JsonFields changes = {{test[1], test[2]}};
    EXPECT_THAT([&] { spec(test[0], changes); },
                fails_with(fmt::format("config.json: '{}' {}", test[1], test[3])));
  }
}

TEST_F(Families, ALayersOwnSettingsAreNeverPassedOver) {
  const std::array<const char*, 2> cases[] = {
      {R"({"2": {"head_dim": 16}})", "'per_layer_config.2' names no layer"},
      {R"({"first": {"head_dim": 16}})", "'per_layer_config.first' names no layer"},
      {R"({"1": 16})", "'per_layer_config.1' must be an object"},
      {R"({"1": {"sliding_window": 9}})", "'per_layer_config.1.sliding_window' cannot differ"},
      {R"({"1": {"num_key_value_heads": 3}})", "'per_layer_config.1.num_key_value_heads' is 3"},
  };
  for (const auto& test : cases) {
    const JsonFields changes = {{"per_layer_config", test[0]}};
    EXPECT_THAT([&] { spec("gemma4_text", changes); }, fails_with(test[1]));
  }
}

}  // namespace
}  // namespace weft
