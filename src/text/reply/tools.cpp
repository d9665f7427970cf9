#include "text/reply/tools.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "text/reply/symbols.h"

namespace weft {
namespace {

enum TypeBit : unsigned {
  kStringBit = 1,
  kNumberBit = 2,
  kBooleanBit = 4,
  kNullBit = 8,
  kArrayBit = 16,
  kObjectBit = 32,
  kAllTypeBits = ~0U,
};

// Null if there is no such member.
const Json& schema_member(const Json& json, std::string_view key) {
  static const Json null;
  const auto found = json.find(key);
  return found == json.end() ? null : *found;
}

const Json* find_function(const Json& tools, std::string_view name) {
  for (const Json& tool : tools) {
    const Json& function = schema_member(tool, "function");
    const auto* own_name = schema_member(function, "name").get_ptr<const std::string*>();
    if (own_name && *own_name == name) return &function;
  }
  return nullptr;
}

unsigned type_named(std::string_view name) {
  if (name == "string") return kStringBit;
  if (name == "number" || name == "integer") return kNumberBit;
  if (name == "boolean") return kBooleanBit;
  if (name == "null") return kNullBit;
  if (name == "array") return kArrayBit;
  return name == "object" ? kObjectBit : kAllTypeBits;
}

// Of valid JSON.
unsigned type_starting_with(char first) {
  if (first == 't' || first == 'f') return kBooleanBit;
  if (first == 'n') return kNullBit;
  if (first == '[') return kArrayBit;
  if (first == '{') return kObjectBit;
  return first == '-' || (first >= '0' && first <= '9') ? kNumberBit : kStringBit;
}

// Looks at a bounded number of schemas, because references may form cycles.
class TypeFinder {
 public:
  explicit TypeFinder(const Json& root) : root_(&root) {}

  unsigned types(const Json& schema) {
    if (--visits_left_ < 0) return kAllTypeBits;
    unsigned allowed = named(schema_member(schema, "type"));
    if (schema.contains("const")) allowed &= type_named(schema["const"].type_name());
    allowed &= any_of(schema_member(schema, "enum"),
                      [](const Json& value) { return type_named(value.type_name()); });
    for (const char* key : {"anyOf", "oneOf"}) {
      allowed &= any_of(schema_member(schema, key), [&](const Json& one) { return types(one); });
    }
    for (const Json& part : schema_member(schema, "allOf")) allowed &= types(part);
    if (const Json* target = referent(schema)) allowed &= types(*target);
    return allowed;
  }

  // Null unless the schema refers to another part of its root.
  const Json* referent(const Json& schema) const {
    const auto* reference = schema_member(schema, "$ref").get_ptr<const std::string*>();
    if (!reference || !reference->starts_with("#/")) return nullptr;
    const Json* target = root_;
    for (std::string_view path = *reference; path.find('/') != std::string_view::npos;) {
      path.remove_prefix(path.find('/') + 1);
      target = &schema_member(*target, path.substr(0, path.find('/')));
    }
    return target;
  }

 private:
  template <class TypesOf>
  static unsigned any_of(const Json& choices, TypesOf types_of) {
    if (!choices.is_array()) return kAllTypeBits;
    unsigned allowed = 0;
    for (const Json& choice : choices) allowed |= types_of(choice);
    return allowed;
  }

  static unsigned named(const Json& type) {
    return type.is_string() ? type_named(type.get_ref<const std::string&>()) : any_of(type, named);
  }

  const Json* root_;
  int visits_left_ = 64;
};

}  // namespace

bool is_call_of(const Json& tools, std::string_view name, bool is_marked) {
  if (name.empty()) return false;
  if (is_marked && name.find_first_of(" \t\r\n\"<>{}") == std::string_view::npos) return true;
  return find_function(tools, name) != nullptr;
}

ParameterType::ParameterType(const Json& tools, std::string_view tool, std::string_view parameter) {
  const Json* function = find_function(tools, tool);
  if (!function) return;
  const Json& root = schema_member(*function, "parameters");
  TypeFinder finder(root);
  const Json* target = finder.referent(root);
  const Json& object = target ? *target : root;
  const Json& schema = schema_member(schema_member(object, "properties"), parameter);
  types_ = finder.types(schema.is_null() ? schema_member(object, "additionalProperties") : schema);
}

bool ParameterType::is_always_string() const { return types_ == kStringBit; }

std::string ParameterType::to_json(std::string_view text) const {
  std::string_view value = trim_blanks(text);
  // Templates print these as Python does, so models do too.
  if (value == "True") value = "true";
  if (value == "False") value = "false";
  if (value == "None") value = "null";
  // The library takes a NUL for the end of its input.
  if (value.find('\0') != std::string_view::npos || !Json::accept(value)) return quote_json(text);
  const unsigned type = type_starting_with(value[0]);
  const bool is_meant = (types_ & type) != 0 || (types_ & kStringBit) == 0;
  return type != kStringBit && is_meant ? std::string(value) : quote_json(text);
}

}  // namespace weft
