#include "config/keys.h"

#include <fmt/format.h>

#include "base/error.h"
#include "config/values.h"

namespace weft {
namespace {

// In the order of their enums.
constexpr std::string_view kCapacityPolicies[] = {"MAX_UTILIZATION", "GUARANTEED_NO_EVICT",
                                                  "STATIC_BATCH"};
constexpr std::string_view kChunkingPolicies[] = {"FIRST_COME_FIRST_SERVED", "EQUAL_PROGRESS"};

constexpr std::string_view kHalfTypes[] = {"float16", "bfloat16", "fp16", "bf16", "half"};

void read_value(const YamlNode& node, bool& value) { value = as_bool(node); }
void read_value(const YamlNode& node, int& value) { value = as_int(node); }
void read_value(const YamlNode& node, std::optional<int>& value) { value = as_int(node); }
void read_value(const YamlNode& node, uint64_t& value) { value = as_bytes(node); }
void read_value(const YamlNode& node, std::optional<double>& value) { value = as_double(node); }
void read_value(const YamlNode& node, std::vector<int>& value) { value = as_ints(node); }
void read_value(const YamlNode& node, std::string& value) { value = as_path(node); }
void read_value(const YamlNode& node, CapacityPolicy& value) {
  value = static_cast<CapacityPolicy>(as_choice(node, kCapacityPolicies));
}
void read_value(const YamlNode& node, ChunkingPolicy& value) {
  value = static_cast<ChunkingPolicy>(as_choice(node, kChunkingPolicies));
}

std::string show_value(bool value) { return value ? "true" : "false"; }
std::string show_value(int value) { return std::to_string(value); }
std::string show_value(uint64_t value) { return std::to_string(value); }
template <class Number>
std::string show_value(const std::optional<Number>& value) {
  return value ? fmt::format("{}", *value) : "null";
}
std::string show_value(const std::vector<int>& values) {
  return values.empty() ? "null" : fmt::format("[{}]", fmt::join(values, ", "));
}
std::string show_value(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return text.empty() ? "null" : quoted + "'";
}
std::string show_value(CapacityPolicy value) {
  return std::string(kCapacityPolicies[static_cast<int>(value)]);
}
std::string show_value(ChunkingPolicy value) {
  return std::string(kChunkingPolicies[static_cast<int>(value)]);
}

// A key that is just a field, reached from Config through the members in Path.
template <auto... Path>
constexpr ConfigKey field(std::string_view section, std::string_view name) {
  return {section, name,
          [](const YamlNode& node, Config& config) {
            read_value(node, (config.*....*Path));
            return std::string();
          },
          [](const Config& config) { return show_value((config.*....*Path)); }};
}

template <auto Member>
constexpr ConfigKey cache_field(std::string_view name) {
  return field<&Config::kv_cache, Member>(kCacheSection, name);
}

template <auto Member>
constexpr ConfigKey scheduler_field(std::string_view name) {
  return field<&Config::scheduler, Member>(kSchedulerSection, name);
}

template <auto Member>
constexpr ConfigKey draft_field(std::string_view name) {
  return field<&Config::speculative, Member>(kDraftSection, name);
}

template <auto Member>
constexpr ConfigKey graph_field(std::string_view name) {
  return field<&Config::graphs, Member>(kGraphSection, name);
}

std::string read_dtype(const YamlNode& node, Config& config) {
  constexpr std::string_view kTypes[] = {"auto", "float32"};
  config.dtype = find_choice(node, kHalfTypes) ? "auto" : kTypes[as_choice(node, kTypes)];
  return {};
}

std::string read_cache_dtype(const YamlNode& node, Config& config) {
  constexpr std::string_view kTypes[] = {"auto", "int8"};
  constexpr std::string_view kFloat8[] = {"fp8"};
  if (find_choice(node, kFloat8)) {
    config.kv_cache.dtype = "int8";
    return "Weft has no fp8 cache, and uses its int8 one; write int8 to say so";
  }
  config.kv_cache.dtype = find_choice(node, kHalfTypes) ? "auto" : kTypes[as_choice(node, kTypes)];
  return {};
}

std::string read_block_size(const YamlNode& node, Config& config) {
  const int tokens = as_int(node);
  const bool too_small = tokens == 8 || tokens == 16;
  config.kv_cache.tokens_per_block = too_small ? 32 : tokens;
  if (!too_small) return {};
  return fmt::format("tokens_per_block is {}, but Weft uses its smallest, 32", tokens);
}

std::string read_decoding_type(const YamlNode& node, Config& config) {
  constexpr std::string_view kTypes[] = {"NGram", "DraftTarget"};
  constexpr std::string_view kEnginesChoice[] = {"AUTO"};
  const bool ngram = find_choice(node, kEnginesChoice) || as_choice(node, kTypes) == 0;
  config.speculative.kind = ngram ? Speculation::NGram : Speculation::DraftModel;
  return {};
}

std::string show_decoding_type(const Config& config) {
  return config.speculative.kind == Speculation::DraftModel ? "DraftTarget" : "NGram";
}

constexpr ConfigKey kConfigKeys[] = {
    field<&Config::max_batch_size>("", "max_batch_size"),
    field<&Config::max_num_tokens>("", "max_num_tokens"),
    field<&Config::max_seq_len>("", "max_seq_len"),
    field<&Config::scheduler, &SchedulerConfig::enable_chunked_prefill>("",
                                                                        "enable_chunked_prefill"),
    {"", "dtype", read_dtype, [](const Config& config) { return config.dtype; }},
    field<&Config::scheduler, &SchedulerConfig::disable_overlap>("", "disable_overlap_scheduler"),
    field<&Config::device>("", "device"),
    field<&Config::gpu_layers>("", "gpu_layers"),
    field<&Config::gpu_expert_layers>("", "gpu_expert_layers"),

    cache_field<&KvCacheConfig::enable_block_reuse>("enable_block_reuse"),
    cache_field<&KvCacheConfig::enable_partial_reuse>("enable_partial_reuse"),
    cache_field<&KvCacheConfig::enable_swa_scratch_reuse>("enable_swa_scratch_reuse"),
    {kCacheSection, "tokens_per_block", read_block_size,
     [](const Config& config) { return show_value(config.kv_cache.tokens_per_block); }},
    cache_field<&KvCacheConfig::free_memory_fraction>("free_gpu_memory_fraction"),
    cache_field<&KvCacheConfig::max_tokens>("max_tokens"),
    {kCacheSection, "dtype", read_cache_dtype,
     [](const Config& config) { return config.kv_cache.dtype; }},
    cache_field<&KvCacheConfig::max_attention_window>("max_attention_window"),
    cache_field<&KvCacheConfig::host_cache_size>("host_cache_size"),
    cache_field<&KvCacheConfig::disk_cache_size>("disk_cache_size"),
    cache_field<&KvCacheConfig::disk_cache_path>("disk_cache_path"),

    scheduler_field<&SchedulerConfig::capacity_policy>("capacity_scheduler_policy"),
    scheduler_field<&SchedulerConfig::chunking_policy>("context_chunking_policy"),
    scheduler_field<&SchedulerConfig::inter_token_ms>("inter_token_ms"),

    {kDraftSection, "decoding_type", read_decoding_type, show_decoding_type},
    draft_field<&SpeculativeConfig::draft_model>("speculative_model"),
    draft_field<&SpeculativeConfig::max_draft_len>("max_draft_len"),
    draft_field<&SpeculativeConfig::max_matching_ngram_size>("max_matching_ngram_size"),
    draft_field<&SpeculativeConfig::max_concurrency>("max_concurrency"),

    graph_field<&GraphConfig::batch_sizes>("batch_sizes"),
    graph_field<&GraphConfig::max_batch_size>("max_batch_size"),
    graph_field<&GraphConfig::enable_padding>("enable_padding"),
};

constexpr KeyAlias kKeyAliases[] = {
    {"", "kv_cache_free_gpu_memory_fraction", kCacheSection, "free_gpu_memory_fraction"},
    {kDraftSection, "speculative_model_dir", kDraftSection, "speculative_model"},
    {kGraphSection, "padding_enabled", kGraphSection, "enable_padding", true},
};

std::string section_to_yaml(const Config& config, std::string_view section) {
  std::string text;
  for (const ConfigKey& key : kConfigKeys) {
    if (key.section != section) continue;
    text += fmt::format("{}{}: {}\n", section.empty() ? "" : "  ", key.name, key.show(config));
  }
  return text;
}

}  // namespace

std::span<const ConfigKey> config_keys() { return kConfigKeys; }
std::span<const KeyAlias> key_aliases() { return kKeyAliases; }

std::string to_yaml(const Config& config) {
  std::string text = section_to_yaml(config, "");
  for (const std::string_view section : kSections) {
    const bool off = (section == kDraftSection && config.speculative.kind == Speculation::Off) ||
                     (section == kGraphSection && !config.graphs.enabled);
    text +=
        fmt::format("{}:{}", section, off ? " null\n" : "\n" + section_to_yaml(config, section));
  }
  return text;
}

}  // namespace weft
