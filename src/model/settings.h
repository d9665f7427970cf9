#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/hash.h"

namespace weft {

class GgufFile;

// A model's configuration under the keys of config.json, whichever file it came from. Nested keys
// are joined with dots, and null is absent. A value of the wrong kind, or out of range, is an error
// that names the file and the key as that file spells it.
class Settings {
 public:
  struct Section {};  // An object. Its members have keys of their own.
  // A list of anything else is a monostate.
  using Value = std::variant<std::monostate, bool, double, std::string, std::vector<double>,
                             std::vector<std::string>, Section>;

  explicit Settings(std::string origin) : origin_(std::move(origin)) {}

  static Settings from_json(const std::filesystem::path& path);
  static Settings from_gguf(const GgufFile& file);

  // Records how the file spells a key, and its value if it has one.
  void set(const std::string& key, std::string spelling, std::optional<Value> value);

  const std::string& origin() const { return origin_; }
  bool has(const std::string& key) const { return values_.contains(key); }

  // Without a fallback, the key is required.
  int integer(const std::string& key, int low, int high, std::optional<int> fallback = {}) const;
  double number(const std::string& key, double low, double high,
                std::optional<double> fallback = {}) const;
  std::string text(const std::string& key, std::optional<std::string> fallback = {}) const;
  bool flag(const std::string& key, bool fallback) const;
  // Empty if absent. One number counts as a list of one.
  std::vector<double> numbers(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;
  // As `has`, for a key that must be an object.
  bool has_section(const std::string& key) const;

  // Of the keys and values, and not of the file's name.
  Hash128 hash() const;

  // "FILE: 'KEY' PROBLEM"
  [[noreturn]] void reject(const std::string& key, const std::string& problem) const;

 private:
  template <class T>
  T get(const std::string& key, std::optional<T> fallback, const char* kind) const;

  std::string origin_;
  std::map<std::string, Value> values_;
  std::map<std::string, std::string> spellings_;
};

}  // namespace weft
