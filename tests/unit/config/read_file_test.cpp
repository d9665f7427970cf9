#include <fmt/core.h>

#include <set>

#include "config/foreign_keys.h"
#include "config/keys.h"
#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

// Every value differs from its default.
constexpr std::string_view kEveryKey = R"(max_batch_size: 3
max_num_tokens: 100
max_seq_len: 999
enable_chunked_prefill: false
dtype: float32
disable_overlap_scheduler: true
device: 1
gpu_layers: 11
gpu_expert_layers: 0
kv_cache_config:
  enable_block_reuse: false
  enable_partial_reuse: false
  enable_swa_scratch_reuse: false
  tokens_per_block: 64
  free_gpu_memory_fraction: 0.25
  max_tokens: 5000
  dtype: int8
  max_attention_window: [128, 4096]
  host_cache_size: 6000000000
  disk_cache_size: 7000000000
  disk_cache_path: '/Jo''s cache: #1'
scheduler_config:
  capacity_scheduler_policy: STATIC_BATCH
  context_chunking_policy: EQUAL_PROGRESS
  inter_token_ms: 50
speculative_config:
  decoding_type: DraftTarget
  speculative_model: 'owner/small:Q8_0'
  max_draft_len: 5
  max_matching_ngram_size: 6
  max_concurrency: 7
cuda_graph_config:
  batch_sizes: [1, 9]
  max_batch_size: 9
  enable_padding: true
)";

class ConfigFile : public testing::Test {
 protected:
  Config read(std::string_view text, Config config = {}) {
    read_into(text, config);
    return config;
  }

  void read_into(std::string_view text, Config& config) {
    warnings.clear();
    testing::internal::CaptureStderr();
    try {
      read_config_file(folder_.write("my.yaml", text), config);
    } catch (const Error&) {
      collect_warnings();
      throw;
    }
    collect_warnings();
  }

  auto reading(std::string text) {
    return [this, text = std::move(text)] { read(text); };
  }

  KvCacheConfig cache(const std::string& line) {
    return read("kv_cache_config:\n  " + line).kv_cache;
  }

  std::vector<std::string> warnings;

 private:
  void collect_warnings() {
    std::istringstream lines(testing::internal::GetCapturedStderr());
    for (std::string line; std::getline(lines, line);) warnings.push_back(line);
  }

  TempFolder folder_;
};

TEST_F(ConfigFile, EveryKeySetsItsField) {
  const Config config = read(kEveryKey);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(config.max_batch_size, 3);
  EXPECT_EQ(config.max_num_tokens, 100);
  EXPECT_EQ(config.max_seq_len, 999);
  EXPECT_EQ(config.dtype, "float32");
  EXPECT_TRUE(config.scheduler.disable_overlap);
  EXPECT_EQ(config.gpu_layers, 11);
  EXPECT_EQ(config.device, 1);
  EXPECT_EQ(config.gpu_expert_layers, 0);
  EXPECT_EQ(config.kv_cache.tokens_per_block, 64);
  EXPECT_EQ(config.kv_cache.free_memory_fraction, 0.25);
  EXPECT_EQ(config.kv_cache.max_tokens, 5000);
  EXPECT_EQ(config.kv_cache.dtype, "int8");
  EXPECT_THAT(config.kv_cache.max_attention_window, ElementsAre(128, 4096));
  EXPECT_EQ(config.kv_cache.host_cache_size, 6'000'000'000U);
  EXPECT_EQ(config.kv_cache.disk_cache_size, 7'000'000'000U);
  EXPECT_EQ(config.kv_cache.disk_cache_path, "/Jo's cache: #1");
  EXPECT_FALSE(config.scheduler.enable_chunked_prefill);
  EXPECT_EQ(config.scheduler.capacity_policy, CapacityPolicy::StaticBatch);
  EXPECT_EQ(config.scheduler.chunking_policy, ChunkingPolicy::EqualProgress);
  EXPECT_EQ(config.scheduler.inter_token_ms, 50);
  EXPECT_EQ(config.speculative.kind, Speculation::DraftModel);
  EXPECT_EQ(config.speculative.draft_model, "owner/small:Q8_0");
  EXPECT_EQ(config.speculative.max_draft_len, 5);
  EXPECT_EQ(config.speculative.max_matching_ngram_size, 6);
  EXPECT_EQ(config.speculative.max_concurrency, 7);
  EXPECT_THAT(config.graphs.batch_sizes, ElementsAre(1, 9));
  EXPECT_EQ(config.graphs.max_batch_size, 9);
  EXPECT_TRUE(config.graphs.enable_padding);

  EXPECT_FALSE(cache("enable_block_reuse: false").enable_block_reuse);
  EXPECT_FALSE(cache("enable_partial_reuse: false").enable_partial_reuse);
  EXPECT_FALSE(cache("enable_swa_scratch_reuse: false").enable_swa_scratch_reuse);
  EXPECT_EQ(read("scheduler_config: {capacity_scheduler_policy: guaranteed_no_evict}")
                .scheduler.capacity_policy,
            CapacityPolicy::GuaranteedNoEvict);
}

TEST_F(ConfigFile, SettingsPrintAsTheFileThatGaveThem) {
  EXPECT_EQ(to_yaml(read(kEveryKey)), kEveryKey);
}

TEST_F(ConfigFile, AFileThatSaysNothingChangesNothing) {
  const Config before = read(kEveryKey);
  for (const char* text : {"", "\n\n", "# max_batch_size: 1", "---\n", "{}", "\xef\xbb\xbf",
                           "max_batch_size: null\ndtype: ~\nmax_seq_len:", "kv_cache_config:\n"}) {
    EXPECT_EQ(to_yaml(read(text, before)), kEveryKey) << text;
  }
}

TEST_F(ConfigFile, ANullSectionTurnsDraftsOrGraphsOff) {
  const Config config = read("speculative_config: null\ncuda_graph_config: null");
  EXPECT_EQ(config.speculative.kind, Speculation::Off);
  EXPECT_FALSE(config.graphs.enabled);
  EXPECT_THAT(to_yaml(config), EndsWith("speculative_config: null\ncuda_graph_config: null\n"));
  EXPECT_TRUE(read("cuda_graph_config: {}", config).graphs.enabled);
  EXPECT_EQ(read("speculative_config: {decoding_type: AUTO}", config).speculative.kind,
            Speculation::NGram);
}

TEST_F(ConfigFile, OtherSpellingsOfAKeyWorkButMayNotDisagree) {
  const Config config = read(
      "kv_cache_free_gpu_memory_fraction: 0.5\n"
      "speculative_config: {decoding_type: Draft_Target, speculative_model_dir: small}");
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(config.kv_cache.free_memory_fraction, 0.5);
  EXPECT_EQ(config.speculative.kind, Speculation::DraftModel);
  EXPECT_EQ(config.speculative.draft_model, "small");
  const std::string both =
      "kv_cache_free_gpu_memory_fraction: 0.5\nkv_cache_config:\n  free_gpu_memory_fraction: ";
  EXPECT_NO_THROW(read(both + ".50"));
  EXPECT_THAT(reading(both + "0.7"), fails_with("my.yaml:3: ", "0.7", "line 1", "0.5"));
}

TEST_F(ConfigFile, ANearSubstituteComesWithAWarning) {
  EXPECT_TRUE(read("cuda_graph_config:\n  padding_enabled: true").graphs.enable_padding);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("my.yaml:2: padding_enabled is now enable_padding")));
  EXPECT_EQ(cache("dtype: fp8").dtype, "int8");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("int8")));
  for (const std::string size : {"8", "16"}) {
    EXPECT_EQ(cache("tokens_per_block: " + size).tokens_per_block, 32);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("tokens_per_block is " + size)));
  }
}

TEST_F(ConfigFile, SixteenBitTypesAreAuto) {
  const Config config = read("dtype: bfloat16\nkv_cache_config: {dtype: float16}", read(kEveryKey));
  EXPECT_EQ(config.dtype, "auto");
  EXPECT_EQ(config.kv_cache.dtype, "auto");
}

TEST_F(ConfigFile, AKeyWithNoEffectGetsOneWarningWhateverItHolds) {
  read("stream_interval: 4\nmoe_config:\n  backend: X\n  other: 1\nkv_cache_config: {use_uvm: no}");
  EXPECT_THAT(warnings, ElementsAre(EndsWith("my.yaml:1: stream_interval has no effect in Weft"),
                                    EndsWith("my.yaml:2: moe_config has no effect in Weft"),
                                    EndsWith("my.yaml:5: use_uvm has no effect in Weft")));
}

TEST_F(ConfigFile, WhatWeftCannotHonourIsAnErrorUnlessItAsksForNothing) {
  const std::pair<std::string, std::string> cases[] = {
      {"tensor_parallel_size: 8", "tensor_parallel_size is '8', but Weft runs a model on one"},
      {"pipeline_parallel_size: 2", "one device"},
      {"max_beam_width: 4", "no beam search"},
      {"enable_lora: true", "no LoRA"},
      {"lora_config: {max_lora_rank: 8}", "no LoRA"},
      {"load_format: dummy", "load_format is 'dummy'"},
      {"speculative_config: {num_nextn_predict_layers: 3, decoding_type: MTP}", "'MTP'"},
      {"speculative_config: {decoding_type: Eagle3}", "only NGram and DraftTarget"},
      {"kv_cache_config: {dtype: nvfp4}", "only auto and int8"},
      {"scheduler_config: {context_chunking_policy: FORCE_CHUNK}", "EQUAL_PROGRESS"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(reading(text), fails_with("my.yaml:1: ", message));
  }
  read(
      "tensor_parallel_size: 1\nmoe_expert_parallel_size: -1\nmax_beam_width: 1\n"
      "enable_lora: False\nlora_config: null\nmodel_kwargs: {}\nload_format: AUTO");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(ConfigFile, AnUnknownKeyGetsTheNearestNameAndItsPlace) {
  const std::pair<std::string, std::string> cases[] = {
      {"\nmax_bacth_size: 1", ":2: unknown key 'max_bacth_size'; the nearest is max_batch_size"},
      {"MAX-SEQ-LEN: 1", "the nearest is max_seq_len"},
      {"kv_cache_confg:\n  dtype: auto", "the nearest is kv_cache_config"},
      {"tensor_paralel_size: null", "the nearest is tensor_parallel_size"},
      {"kv_cache_config:\n  dtyp: auto", "'dtyp' under kv_cache_config; the nearest is dtype"},
      {"kv_cache_dtype: fp8", "the nearest is dtype, under kv_cache_config"},
      {"cuda_graph_config.max_batch_size: 8", "is max_batch_size, under cuda_graph_config"},
      {"kv_cache_config:\nmax_tokens: 5",
       ":2: max_tokens belongs under kv_cache_config, not at the top level"},
      {"kv_cache_config:\n  max_seq_len: 5",
       ":2: max_seq_len belongs at the top level, not under kv_cache_config"},
      {"\u200bmax_seq_len: 5", R"('\xe2\x80\x8bmax_seq_len'; the nearest is max_seq_len)"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(reading(text), testing::ThrowsMessage<Error>(EndsWith(message)));
  }
}

TEST_F(ConfigFile, NoKeyIsListedTwice) {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const ConfigKey& key : config_keys()) seen.emplace(key.section, key.name);
  for (const ForeignKey& key : foreign_keys()) {
    EXPECT_TRUE(seen.emplace(key.section, key.name).second) << key.name;
  }
}

TEST_F(ConfigFile, AnErrorLeavesTheSettingsAsTheyWereAndWarnsOfNothing) {
  Config config;
  EXPECT_THROW(read_into("max_batch_size: 5\nprint_iter_log: true\nmistake: 1", config), Error);
  EXPECT_EQ(config.max_batch_size, Config().max_batch_size);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(ConfigFile, ValuesAreReadAsPeopleWriteThem) {
  for (const std::string text : {"1000", "'1000'", "\"1000\"", "1_000", "1e3", "1000.0", "+1000"}) {
    EXPECT_EQ(cache("max_tokens: " + text + "\t# note").max_tokens, 1000) << text;
  }
  for (const std::string text : {"false", "False", "FALSE", "no", "Off", "0", "'false'"}) {
    EXPECT_FALSE(cache("enable_block_reuse: " + text).enable_block_reuse) << text;
  }
  for (const std::string text : {"True", "yes", "ON", "1"}) {
    EXPECT_TRUE(read("cuda_graph_config:\n enable_padding: " + text).graphs.enable_padding) << text;
  }
  for (const std::string text :
       {"1610612736", "1.610612736e9", "1536M", "1.5G", "1.5 GiB", "1.5gb"}) {
    EXPECT_EQ(cache("host_cache_size: " + text).host_cache_size, 1'610'612'736U) << text;
  }
  EXPECT_THAT(cache("max_attention_window: 512").max_attention_window, ElementsAre(512));
  EXPECT_THAT(cache("max_attention_window:\n  - 1\n  - 2").max_attention_window, ElementsAre(1, 2));
}

TEST_F(ConfigFile, ABadValueIsNamedWithItsLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"max_tokens: many", "max_tokens is 'many', but must be a whole number"},
      {"max_tokens: 1.5", "'1.5'"},
      {"max_tokens: 1,000", "'1,000'"},
      {"max_tokens: 1e10", "'1e10'"},
      {"max_tokens: ''", "''"},
      {"max_tokens: [1]", "is a list"},
      {"max_tokens: {a: 1}", "is a section"},
      {"enable_block_reuse: 2", "true or false"},
      {"free_gpu_memory_fraction: 90%", "such as 0.5"},
      {"free_gpu_memory_fraction: nan", "such as 0.5"},
      {"free_gpu_memory_fraction: 90", "at most 1"},
      {"tokens_per_block: 48", "multiple of 32"},
      {"host_cache_size: -1", "512M"},
      {"host_cache_size: 0.5", "512M"},
      {"host_cache_size: 1e30", "512M"},
      {"host_cache_size: 4 parsecs", "512M"},
      {"host_cache_size: 4X", "512M"},
      {"host_cache_size: G", "512M"},
      {"max_attention_window: 128, 256", "such as [8, 16]"},
      {"max_attention_window: [128, null]", "holds null"},
      {"disk_cache_path: [a]", "is a list"},
      {"disk_cache_path: $HOME/kv", "only ~ is expanded"},
      {"disk_cache_path: ~jo/kv", "cannot expand"},
      {"disk_cache_path: \"C:\\temp\"", "a name on one line"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(reading("kv_cache_config:\n  " + line), fails_with("my.yaml:2: ", message)) << line;
  }
}

TEST_F(ConfigFile, LineEndsMarksAndJsonMakeNoDifference) {
  for (const char* text : {"\xef\xbb\xbfkv_cache_config:\r\n  max_tokens: 7\r\n",
                           "# note\rkv_cache_config:\r  max_tokens: 7\r",
                           "%YAML 1.1\n---\nkv_cache_config:\n\t# note\n  max_tokens: 7\n---\n",
                           "{\n\t\"kv_cache_config\": {\n\t\t\"max_tokens\": 7\n\t}\n}"}) {
    EXPECT_EQ(read(text).kv_cache.max_tokens, 7) << text;
  }
  EXPECT_THAT(reading("\r\n\r\nmistake: 1\r\n"), fails_with("my.yaml:3: "));
}

TEST_F(ConfigFile, OwnKeysWinOverMergedOnesAndEarlierSourcesOverLater) {
  const Config config = read(R"(
x-first: &first {max_tokens: 1, tokens_per_block: 64}
x-second: &second {tokens_per_block: 96, dtype: int8}
max_batch_size: &batch 12
cuda_graph_config: {max_batch_size: *batch}
kv_cache_config:
  max_tokens: 2
  <<: [*first, *second]
<<: {max_seq_len: 77}
)");
  EXPECT_EQ(config.graphs.max_batch_size, 12);
  EXPECT_EQ(config.kv_cache.max_tokens, 2);
  EXPECT_EQ(config.kv_cache.tokens_per_block, 64);
  EXPECT_EQ(config.kv_cache.dtype, "int8");
  EXPECT_EQ(config.max_seq_len, 77);
}

TEST_F(ConfigFile, BrokenYamlIsNamedWithItsLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"kv_cache_config:\n\tdtype: int8", ":2: indent with spaces"},
      {"dtype: auto\n\ndtype: float32", ":3: 'dtype' is already on line 1"},
      {"dtype: auto\n---\nmax_seq_len: 1", ":3: a second document"},
      {"dtype: auto\n  max_seq_len: 1", ":2: this is not valid YAML"},
      {"dtype: auto # \u00a0\nmax_seq_len:\u00a01", ":2: this line has a no-break space"},
      {"dtype: [auto", ":1: this is not valid YAML"},
      {"dtype: auto\nbackend: 'pytorch\nmax_seq_len: 1\n", ":2: this is not valid YAML"},
      {",", ":1: this is not valid YAML"},
      {"dtype: *nowhere", ":1: this is not valid YAML"},
      {"max_seq_len:1", ":1: the file must hold lines of 'key: value'"},
      {"- dtype: auto", "but holds a list"},
      {"cuda_graph_config: None", "or null, but holds 'None'"},
      {"[a]: 1", "a key must be a name"},
      {"<<: 3", "<< merges keys, not '3'"},
      {"x-loop: &loop [*loop]", "inside its own anchor"},
      {std::string("d\0t\0", 4), "is not text"},
      {"\xff\xfe", "UTF-16"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(reading(text), fails_with("my.yaml", message)) << text;
  }
}

TEST_F(ConfigFile, NoFileCanUseUpTheMemoryOrTheStack) {
  std::string bomb = "x-0: &a0 [1, 1]\n";
  for (int level = 1; level < 60; ++level) {
    bomb += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  }
  EXPECT_THAT(reading(bomb), fails_with("too many values"));
  EXPECT_THAT(reading("x-a: " + std::string(20'000, '[')), fails_with("nested more than 32"));
  EXPECT_THAT(reading(std::string(2 << 20, '#')), fails_with("too large"));
}

}  // namespace
}  // namespace weft
