#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace weft {

// A value in a JSON file too large for base/json.h. It confines simdjson to one source file, and
// turns a missing or mistyped value into an error that names its key.
class JsonValue {
 public:
  // Values and strings live as long as `storage`.
  static JsonValue parse(std::string_view json, std::shared_ptr<const void>& storage);

  // Parses only these members of an object. The others may hold what the full parser refuses,
  // such as the 31-digit model_max_length of many configs.
  static JsonValue parse_members(std::string_view json,
                                 std::initializer_list<std::string_view> keys,
                                 std::shared_ptr<const void>& storage);

  bool is_string() const;
  std::string_view string() const;
  int64_t integer() const;
  double number() const;

  // A member that is null counts as absent.
  std::optional<JsonValue> find(std::string_view key) const;
  JsonValue at(std::string_view key) const;
  bool flag(std::string_view key, bool if_absent = false) const;

  size_t item_count() const;
  void for_each_item(const std::function<void(const JsonValue&)>& visit) const;
  void for_each_member(const std::function<void(std::string_view, const JsonValue&)>& visit) const;

 private:
  using Handle = std::array<uintptr_t, 2>;  // The bits of a simdjson element.

  JsonValue(Handle handle, std::string_view key, std::string_view parent_key)
      : handle_(handle), key_(key), parent_key_(parent_key) {}

  template <class T>
  T as(std::string_view expected) const;
  std::string name() const;

  Handle handle_;
  std::string_view key_;  // An item has its array's.
  std::string_view parent_key_;
};

}  // namespace weft
