#include "model/settings.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"

namespace weft {
namespace {

Settings::Value to_value(const Json& json) {
  const auto is_list_of = [&](auto is_kind) {
    return json.is_array() && std::all_of(json.begin(), json.end(), std::mem_fn(is_kind));
  };
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (is_list_of(&Json::is_number)) return json.get<std::vector<double>>();
  if (is_list_of(&Json::is_string)) return json.get<std::vector<std::string>>();
  if (json.is_object()) return Settings::Section();
  return {};
}

void flatten(const Json& object, const std::string& prefix, Settings& settings) {
  for (const auto& [name, value] : object.items()) {
    if (value.is_null() || (value.is_object() && value.empty())) continue;
    const std::string key = prefix + name;
    settings.set(key, key, to_value(value));
    if (value.is_object()) flatten(value, key + ".", settings);
  }
}

}  // namespace

Settings Settings::from_json(const std::filesystem::path& path) {
  Settings settings(path.string());
  flatten(read_json_object(path), "", settings);
  return settings;
}

void Settings::set(const std::string& key, std::string spelling, std::optional<Value> value) {
  spellings_[key] = std::move(spelling);
  if (value) values_[key] = std::move(*value);
}

Hash128 Settings::hash() const {
  Hasher hasher;
  for (const auto& [key, value] : values_) {
    hasher.add(key).add(value.index());
    if (const auto* flag = std::get_if<bool>(&value)) hasher.add(*flag);
    if (const auto* number = std::get_if<double>(&value)) hasher.add(*number);
    if (const auto* text = std::get_if<std::string>(&value)) hasher.add(*text);
    if (const auto* numbers = std::get_if<std::vector<double>>(&value)) hasher.add_list(*numbers);
    if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      hasher.add(texts->size());
      for (const std::string& text : *texts) hasher.add(text);
    }
  }
  return hasher.result();
}

void Settings::reject(const std::string& key, const std::string& problem) const {
  fail("{}: '{}' {}", origin_, spellings_.contains(key) ? spellings_.at(key) : key, problem);
}

template <class T>
T Settings::get(const std::string& key, std::optional<T> fallback, const char* kind) const {
  if (!has(key) && !fallback) reject(key, "is missing");
  if (!has(key)) return *fallback;
  const T* value = std::get_if<T>(&values_.at(key));
  if (!value) reject(key, fmt::format("must be {}", kind));
  return *value;
}

double Settings::number(const std::string& key, double low, double high,
                        std::optional<double> fallback) const {
  const auto value = get<double>(key, fallback, "a number");
  if (has(key) && !(value >= low && value <= high)) {
    reject(key, fmt::format("is {}, but must be from {} to {}", value, low, high));
  }
  return value;
}

int Settings::integer(const std::string& key, int low, int high,
                      std::optional<int> fallback) const {
  const double value = number(key, low, high, fallback);
  if (value != std::floor(value)) reject(key, fmt::format("is {}, but must be whole", value));
  return static_cast<int>(value);
}

std::string Settings::text(const std::string& key, std::optional<std::string> fallback) const {
  return get(key, std::move(fallback), "a string");
}

bool Settings::flag(const std::string& key, bool fallback) const {
  return get<bool>(key, fallback, "true or false");
}

std::vector<double> Settings::numbers(const std::string& key) const {
  if (has(key) && std::holds_alternative<double>(values_.at(key))) {
    return {std::get<double>(values_.at(key))};
  }
  return get<std::vector<double>>(key, std::vector<double>(), "a list of numbers");
}

std::vector<std::string> Settings::texts(const std::string& key) const {
  return get<std::vector<std::string>>(key, std::vector<std::string>(), "a list of strings");
}

bool Settings::has_section(const std::string& key) const {
  get<Section>(key, Section(), "an object");
  return has(key);
}

}  // namespace weft
