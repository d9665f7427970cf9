#include <numbers>
#include <tuple>

#include "model/checkpoint.h"
#include "support/expect_error.h"
#include "support/tiny_model.h"

namespace weft {
namespace {

using testing::ElementsAre;

class ModelConfig : public testing::Test {
 protected:
  ModelConfig() {
    model.tensors.clear();  // Opening a checkpoint looks at none of them.
    model.add_vector("model.norm.weight", 64);
  }

  Checkpoint open(JsonFields changes) {
    changes.insert(base.begin(), base.end());
    model.config = std::move(changes);
    return Checkpoint(model.write());
  }
  ModelSpec spec(const JsonFields& changes) { return open(changes).spec(); }
  RopeSpec rope(const JsonFields& changes) { return spec(changes).ropes.at(0); }

  std::vector<int> windows(const JsonFields& changes) {
    std::vector<int> result;
    for (const LayerSpec& layer : spec(changes).layers) result.push_back(layer.window);
    return result;
  }

  GenerationDefaults defaults(const std::string& generation, const JsonFields& changes = {}) {
    model.files["generation_config.json"] = generation;
    return open(changes).generation_defaults();
  }

  TinyModel model;
  const JsonFields base = model.config;
};

// theta^(-i / pairs), each divided by its entry in `divisors`.
void expect_frequencies(const std::vector<float>& actual, double theta,
                        const std::vector<double>& divisors) {
  ASSERT_EQ(actual.size(), divisors.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const double expected = std::pow(theta, -1.0 * i / actual.size()) / divisors[i];
    EXPECT_NEAR(actual[i], expected, 1e-6 * expected) << "pair " << i;
  }
}

TEST_F(ModelConfig, GivesTheShapes) {
  const ModelSpec read = spec({{"rms_norm_eps", "0.25"}});
  EXPECT_EQ(std::tuple(read.vocabulary, read.hidden, read.context, read.norm_epsilon),
            std::tuple(259, 64, 600, 0.25f));
  ASSERT_EQ(read.layers.size(), 2u);
  const auto [heads, kv_heads, head_size] = read.layers[1].shape;
  EXPECT_EQ(std::tuple(heads, kv_heads, head_size, read.layers[1].feed_forward),
            std::tuple(4, 2, 16, 96));
}

TEST_F(ModelConfig, WhatIsNullTakesTheFamilysDefault) {
  const JsonFields bare = {{"head_dim", "null"},
                           {"num_key_value_heads", "null"},
                           {"hidden_size", "128"},
                           {"rope_scaling", "null"}};
  const ModelSpec llama = spec(bare);
  EXPECT_EQ(llama.layers[0].shape.head_size, 32);
  EXPECT_EQ(llama.layers[0].shape.kv_heads, 4);
  EXPECT_FALSE(llama.tied_embeddings);
  expect_frequencies(llama.ropes.at(0).frequencies, 10000, std::vector(16, 1.0));
  EXPECT_EQ(spec({{"model_type", R"("qwen3")"}, {"head_dim", "null"}}).layers[0].shape.head_size,
            128);
  EXPECT_EQ(spec({{"model_type", R"("phi3")"}}).norm_epsilon, 1e-5f);
}

TEST_F(ModelConfig, EverySpellingOfRopeScalingGivesTheSameModel) {
  const std::string whole = R"({"rope_type": "linear", "factor": 4, "rope_theta": 5e5})";
  const JsonFields spellings[] = {
      {{"rope_theta", "500000"}, {"rope_scaling", R"({"type": "linear", "factor": 4})"}},
      {{"rope_theta", "5e5"}, {"rope_scaling", R"({"rope_type": "linear", "factor": 4.0})"}},
      {{"rope_parameters", whole}},
      {{"rope_parameters", whole}, {"rope_scaling", "null"}, {"rope_theta", "100"}},
      {{"rope_parameters", to_json({{"full_attention", whole}})}},
  };
  for (const JsonFields& spelling : spellings) {
    SCOPED_TRACE(to_json(spelling));
    const ModelSpec read = spec(spelling);
    ASSERT_EQ(read.ropes.size(), 1u);
    expect_frequencies(read.ropes[0].frequencies, 5e5, std::vector(8, 4.0));
    EXPECT_EQ(read.ropes[0].scale, 1);
  }
}

TEST_F(ModelConfig, EachLayerTypeMayHaveItsOwnRope) {
  const ModelSpec read = spec({{"layer_types", R"(["sliding_attention", "full_attention"])"},
                               {"rope_parameters", R"({"full_attention": {"rope_theta": 1e6},
                                                       "sliding_attention": {"rope_theta": 100}})"}});
  expect_frequencies(read.ropes.at(read.layers[0].rope).frequencies, 100, std::vector(8, 1.0));
  expect_frequencies(read.ropes.at(read.layers[1].rope).frequencies, 1e6, std::vector(8, 1.0));
}

TEST_F(ModelConfig, APartialRotaryFactorRotatesPartOfEachHead) {
  expect_frequencies(rope({{"partial_rotary_factor", "0.75"}}).frequencies, 1e4,
                     std::vector(6, 1.0));
}

// The wavelengths are 6.3, 19.9, 62.8, 199 and so on. Those under 128 / 4 are kept, and those over
// 128 / 1 are slowed.
TEST_F(ModelConfig, Llama3RopeSlowsOnlyTheLongWavelengths) {
  const double smooth = (128 / (20 * std::numbers::pi) - 1) / (4 - 1);
  const RopeSpec read = rope({{"rope_scaling", R"({"rope_type": "llama3", "factor": 8,
      "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 128})"}});
  expect_frequencies(read.frequencies, 1e4, {1, 1, 1 / ((1 - smooth) / 8 + smooth), 8, 8, 8, 8, 8});
}

// Over 1,024 positions, pair 1.4 makes 32 turns and pair 4.4 makes one: the ramp is from 1 to 5.
TEST_F(ModelConfig, YarnRampsBetweenFastAndSlowPairsAndLengthensTheContext) {
  const ModelSpec read = spec(
      {{"max_position_embeddings", "1024"}, {"rope_scaling", R"({"type": "yarn", "factor": 4})"}});
  expect_frequencies(read.ropes[0].frequencies, 1e4, {1, 1, 16 / 13.0, 1.6, 16 / 7.0, 4, 4, 4});
  EXPECT_FLOAT_EQ(read.ropes[0].scale, 1 + 0.1f * std::log(4.0f));
  EXPECT_EQ(read.context, 4096);
}

TEST_F(ModelConfig, LongRopeTakesItsFactorsByTheLongestSequenceUnderAnyOfItsNames) {
  for (const char* name : {R"("longrope")", R"("su")", R"("yarn")"}) {
    const RopeSpec read =
        rope({{"max_position_embeddings", "4096"},
              {"original_max_position_embeddings", "256"},
              {"partial_rotary_factor", "0.25"},
              {"rope_scaling",
               to_json({{"type", name}, {"short_factor", "[1, 2]"}, {"long_factor", "[3, 40]"}})}});
    expect_frequencies(read.frequencies_for(256), 1e4, {1, 2});
    expect_frequencies(read.frequencies_for(257), 1e4, {3, 40});
    EXPECT_FLOAT_EQ(read.scale, std::sqrt(1.5f));  // 1 + log 16 / log 256
  }
}

TEST_F(ModelConfig, WindowsFollowTheFamilysRuleOrTheLayerTypes) {
  EXPECT_THAT(windows({{"sliding_window", "9"}}), ElementsAre(0, 0));
  EXPECT_THAT(windows({{"model_type", R"("phi3")"}, {"sliding_window", "9"}}), ElementsAre(9, 9));
  JsonFields qwen = {
      {"model_type", R"("qwen2")"}, {"sliding_window", "9"}, {"max_window_layers", "1"}};
  EXPECT_THAT(windows(qwen), ElementsAre(0, 0));
  qwen["use_sliding_window"] = "true";
  EXPECT_THAT(windows(qwen), ElementsAre(0, 9));
  qwen["layer_types"] = R"(["sliding_attention", "full_attention"])";
  EXPECT_THAT(windows(qwen), ElementsAre(9, 0));
}

TEST_F(ModelConfig, EndTokensComeFromBothFilesAsANumberOrAList) {
  EXPECT_THAT(defaults("{}", {{"eos_token_id", "[5, 0]"}}).end_tokens, ElementsAre(5, 0));
  EXPECT_THAT(defaults(R"({"eos_token_id": [6, 7]})", {{"eos_token_id", "5"}}).end_tokens,
              ElementsAre(5, 6, 7));
  EXPECT_THAT(defaults(R"({"eos_token_id": 6})", {{"eos_token_id", "-1"}}).end_tokens,
              ElementsAre(6));
}

TEST_F(ModelConfig, SamplingDefaultsComeFromTheGenerationConfig) {
  const GenerationDefaults read = defaults(R"({"do_sample": true, "temperature": 0.5, "top_k": 20,
      "top_p": 0.75, "min_p": 0.25, "repetition_penalty": 1.5})",
                                           {{"top_k", "3"}});
  EXPECT_EQ(
      std::tuple(read.temperature, read.top_k, read.top_p, read.min_p, read.repetition_penalty),
      std::tuple(0.5f, 20, 0.75f, 0.25f, 1.5f));
  EXPECT_EQ(defaults("{}").temperature, 0);
  EXPECT_EQ(defaults(R"({"do_sample": true})").temperature, 1);
  EXPECT_EQ(defaults(R"({"do_sample": false, "temperature": 0.5})").temperature, 0);
  EXPECT_THAT([&] { defaults(R"({"top_p": 2})"); },
              fails_with("generation_config.json: 'top_p' is 2"));
}

TEST_F(ModelConfig, AnUnknownFamilyIsAnErrorThatListsTheKnownOnes) {
  const JsonFields changes = {{"model_type", R"("mamba")"}};
  EXPECT_THAT([&] { open(changes); },
              fails_with("config.json", "'mamba'", "llama", "qwen2", "qwen3", "phi3"));
}

TEST_F(ModelConfig, ABadValueIsAnErrorThatNamesTheFileAndTheKey) {
  const std::array<const char*, 3> cases[] = {
      {"model_type", "null", "'model_type' is missing"},
      {"model_type", "7", "'model_type' must be a string"},
      {"hidden_size", "null", "'hidden_size' is missing"},
      {"hidden_size", R"("64")", "'hidden_size' must be a number"},
      {"hidden_size", "64.5", "'hidden_size' is 64.5"},
      {"vocab_size", "1e300", "'vocab_size' is 1e+300"},
      {"intermediate_size", "[96, 96]", "'intermediate_size' must be a number"},
      {"num_hidden_layers", "0", "'num_hidden_layers' is 0"},
      {"num_hidden_layers", "4294967298", "'num_hidden_layers' is 4294967298"},
      {"num_attention_heads", "0", "'num_attention_heads' is 0"},
      {"num_key_value_heads", "3", "'num_key_value_heads' is 3"},
      {"num_key_value_heads", "8", "'num_key_value_heads' is 8"},
      {"head_dim", "24", "heads of size 24"},
      {"max_position_embeddings", "-1", "'max_position_embeddings' is -1"},
      {"rms_norm_eps", "-1", "'rms_norm_eps' is -1"},
      {"tie_word_embeddings", R"("yes")", "'tie_word_embeddings' must be true or false"},
      {"hidden_act", R"("gelu")", "'hidden_act' is 'gelu'"},
      {"num_local_experts", "8", "'num_local_experts'"},
      {"quantization_config", R"({"bits": 4})", "'quantization_config'"},
      {"layer_types", R"(["full_attention"])", "'layer_types' has 1 entries for 2"},
      {"layer_types", R"(["full_attention", "mamba"])", "'layer_types' has 'mamba'"},
      {"eos_token_id", R"([1, "2"])", "'eos_token_id' must be a list of numbers"},
      {"rope_theta", "0", "'rope_theta' is 0"},
      {"partial_rotary_factor", "0.2", "'partial_rotary_factor' leaves 3"},
      {"rope_scaling", R"({"type": "dynamic", "factor": 2})", "'rope_scaling.type' is 'dynamic'"},
      {"rope_parameters", R"({"rope_type": "new"})", "'rope_parameters.rope_type' is 'new'"},
      {"rope_scaling", R"({"type": "linear"})", "'rope_scaling.factor' is missing"},
      {"rope_scaling", R"({"type": "linear", "factor": 0})", "'rope_scaling.factor' is 0"},
      {"rope_scaling", R"({"type": "longrope", "short_factor": [1]})",
       "'rope_scaling.short_factor' must be 8 positive numbers"},
      {"rope_parameters", R"({"sliding_attention": {"rope_theta": 9}})",
       "'rope_parameters.full_attention' is missing"},
      {"rope_scaling", R"("yarn")", "'rope_scaling' must be an object"},
      {"rope_scaling", R"(["linear", 4])", "'rope_scaling' must be an object"},
      {"rope_parameters", R"({"full_attention": 4})",
       "'rope_parameters.full_attention' must be an object"},
  };
  for (const auto& test : cases) {
    const JsonFields changes = {{test[0], test[1]}};
    EXPECT_THAT([&] { open(changes); }, fails_with(std::string("config.json: ") + test[2]));
  }
}

}  // namespace
}  // namespace weft
