#pragma once

#include <span>
#include <string>
#include <string_view>

#include "config/yaml.h"
#include "weft/config.h"

// The keys of a settings file that Weft acts on. A section of "" is the top level.
namespace weft {

inline constexpr std::string_view kCacheSection = "kv_cache_config";
inline constexpr std::string_view kSchedulerSection = "scheduler_config";
inline constexpr std::string_view kDraftSection = "speculative_config";
inline constexpr std::string_view kGraphSection = "cuda_graph_config";
inline constexpr std::string_view kSections[] = {kCacheSection, kSchedulerSection, kDraftSection,
                                                 kGraphSection};

struct ConfigKey {
  std::string_view section;
  std::string_view name;
  // Returns a warning if it set something near to what was asked for, or else nothing.
  std::string (*read)(const YamlNode& value, Config& config);
  std::string (*show)(const Config& config);  // As YAML that `read` takes.
};

// Another spelling of a ConfigKey.
struct KeyAlias {
  std::string_view section;
  std::string_view name;
  std::string_view real_section;
  std::string_view real_name;
  bool retired = false;  // TensorRT-LLM no longer takes it.
};

std::span<const ConfigKey> config_keys();
std::span<const KeyAlias> key_aliases();

// Every key with its value, as a file that read_config_file takes.
std::string to_yaml(const Config& config);

}  // namespace weft
