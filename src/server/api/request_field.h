#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

// Typed reading of a request's JSON. Each failure is an ApiError that names the field.
namespace weft {

// Beyond this, a number that was parsed as a double may have lost digits.
inline constexpr double kLargestExactDouble = 0x1p53;

class RequestField {
 public:
  // `path` is where the value lies, as in messages[2].content. Errors call it `label`, if given.
  RequestField(std::string path, const Json& value, std::string_view label = {})
      : path_(std::move(path)), value_(&value), label_(label) {}

  const std::string& path() const { return path_; }
  const Json& json() const { return *value_; }
  std::string dump() const;

  bool is_text() const;
  bool is_flag() const;
  bool is_list() const;
  bool is_object() const;
  // Whether it is the value that this JSON spells.
  bool equals(std::string_view json) const;

  const std::string& text() const;
  const std::string& one_of(std::initializer_list<std::string_view> words) const;
  bool flag() const;
  float number() const;
  template <class T = int>  // Or int64_t, or uint64_t.
  T whole() const;
  int at_least(int least) const;
  // Returns itself.
  const RequestField& object() const;

  // For lists.
  size_t size() const;
  RequestField operator[](size_t index) const;
  void for_each(const std::function<void(const RequestField&)>& read) const;
  // As for_each, but errors have the list's path and call an item `label`.
  void for_each(std::string_view label, const std::function<void(const RequestField&)>& read) const;

  // "NAME is VALUE, but must be `expected`"
  [[noreturn]] void refuse(std::string_view expected) const;
  // "NAME cannot be honoured: `reason`"
  [[noreturn]] void decline(std::string_view reason) const;

 private:
  std::string path_;
  const Json* value_;
  std::string_view label_;
};

// An object that remembers which keys were asked for, so that no other is dropped unseen. A null is
// as good as no key. Keys must outlive it.
class RequestObject {
 public:
  // Not explicit, as any field may be read as one. The request itself has an empty path.
  RequestObject(const RequestField& field) : field_(field.object()) {}

  std::optional<RequestField> find(std::string_view key);
  RequestField get(std::string_view key);
  bool has(std::string_view key) const;  // Even as null.
  // Empty, or `otherwise`, if the key is unset.
  std::string text(std::string_view key);
  bool flag(std::string_view key, bool otherwise = false);

  // For keys that do not bear on the answer.
  void ignore(std::initializer_list<std::string_view> keys);
  // Refuses every value but the one that asks for nothing, which `neutral` spells as JSON.
  void allow_only(std::string_view key, std::string_view neutral, std::string_view reason);
  void forbid(std::string_view key, std::string_view reason) { allow_only(key, "null", reason); }
  // Refuses any key that was not asked for.
  void finish() const;

  const std::vector<std::string_view>& known_keys() const { return known_keys_; }

 private:
  std::string path_of(std::string_view key) const;

  RequestField field_;
  std::vector<std::string_view> known_keys_;
};

}  // namespace weft
