#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/yaml.h"

// Values as people write them. Quotes make no difference. An error names the node's key.
namespace weft {

// For a message: short, and with every byte that would not show spelt out.
std::string shown(std::string_view text);
std::string shown(const YamlNode& node);

bool as_bool(const YamlNode& node);
int as_int(const YamlNode& node);  // Also 1_000, 1e3 and 1000.0.
double as_double(const YamlNode& node);
uint64_t as_bytes(const YamlNode& node);
std::vector<int> as_ints(const YamlNode& node);  // One number is a list of one.
std::string as_path(const YamlNode& node);

// Which of `names` it is, whatever its case and underscores.
std::optional<size_t> find_choice(const YamlNode& node, std::span<const std::string_view> names);
size_t as_choice(const YamlNode& node, std::span<const std::string_view> names);

// A number of bytes, or of K, M, G or T, which are powers of 1024 however they are spelt.
std::optional<uint64_t> parse_bytes(std::string_view text);

// Replaces a leading ~ with the home folder.
std::string expand_home(const std::string& path);

}  // namespace weft
