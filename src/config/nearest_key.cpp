#include "config/nearest_key.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/ascii.h"
#include "config/foreign_keys.h"
#include "config/keys.h"
#include "config/values.h"

namespace weft {
namespace {

struct KeyPlace {
  std::string_view section;
  std::string_view name;
};

// Those that Weft acts on come first, so that they win a tie.
std::vector<KeyPlace> every_key() {
  std::vector<KeyPlace> keys;
  for (const std::string_view section : kSections) keys.push_back({"", section});
  for (const ConfigKey& key : config_keys()) keys.push_back({key.section, key.name});
  for (const KeyAlias& key : key_aliases()) keys.push_back({key.section, key.name});
  for (const ForeignKey& key : foreign_keys()) keys.push_back({key.section, key.name});
  return keys;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

// A section's key is also written flat, as kv_cache_config.dtype or kv_cache_dtype.
size_t distance_to(const KeyPlace& key, std::string_view name) {
  const std::string_view stem = key.section.substr(0, key.section.rfind("config"));
  return std::min({edit_distance(name, key.name),
                   edit_distance(name, fmt::format("{}.{}", key.section, key.name)),
                   edit_distance(name, fmt::format("{}{}", stem, key.name))});
}

std::string place_of(std::string_view section) {
  return section.empty() ? "at the top level" : fmt::format("under {}", section);
}

}  // namespace

std::string explain_unknown_key(std::string_view section, std::string_view name) {
  const std::string typed = ascii_lower_case(name.substr(0, 100));
  KeyPlace nearest;
  size_t least = SIZE_MAX;
  for (const KeyPlace& key : every_key()) {
    const size_t cost = 2 * distance_to(key, typed) + (key.section != section);
    if (cost < least) nearest = key;
    least = std::min(least, cost);
  }
  if (nearest.name == name) {
    return fmt::format("{} belongs {}, not {}", name, place_of(nearest.section), place_of(section));
  }
  return fmt::format("unknown key {}{}; the nearest is {}{}", shown(name),
                     section.empty() ? "" : " " + place_of(section), nearest.name,
                     nearest.section == section ? "" : ", " + place_of(nearest.section));
}

}  // namespace weft
