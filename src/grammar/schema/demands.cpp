#include "grammar/schema/demands.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "base/error.h"
#include "grammar/regex/parse_regex.h"
#include "grammar/schema/string_formats.h"
#include "text/utf8.h"

namespace weft {

unsigned json_type::of(const Json& value) {
  if (value.is_number()) return std::fmod(value.get<double>(), 1) == 0 ? kInteger : kFraction;
  if (value.is_structured()) return value.is_array() ? kArray : kObject;
  if (value.is_string()) return kString;
  return value.is_boolean() ? kBoolean : kNull;
}

namespace {

using namespace json_type;

constexpr unsigned kNumber = kInteger | kFraction;
constexpr unsigned kSchema = kObject | kBoolean;
constexpr int kMaxReferenceDepth = 200;

// The keywords that hold only for values of one type.
const std::map<unsigned, std::vector<const char*>> kKeywordsOfType{
    {kNumber, {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}},
    {kString, {"minLength", "maxLength", "pattern", "format"}},
    {kArray, {"items", "prefixItems", "minItems", "maxItems"}},
    {kObject,
     {"properties", "required", "additionalProperties", "patternProperties", "propertyNames",
      "minProperties", "maxProperties"}},
};

bool admits_all(const Json& schema) {
  return schema == true || (schema.is_object() && schema.empty());
}

bool cannot_be_enforced(const std::string& keyword, const Json& value) {
  if (keyword == "uniqueItems") return value != false;
  if (keyword == "not") return !admits_all(value) && value != false;
  if (keyword == "unevaluatedItems" || keyword == "unevaluatedProperties")
    return !admits_all(value);
  for (const char* other : {"if", "contains", "dependencies", "dependentRequired",
                            "dependentSchemas", "$dynamicRef", "$recursiveRef"}) {
    if (keyword == other) return true;
  }
  return false;
}

// The JSON Pointer from `json` to a part of it.
std::optional<std::string> pointer_to(const Json& part, const Json& json) {
  if (&json == &part) return "";
  if (!json.is_structured()) return std::nullopt;
  for (const auto& child : json.items()) {
    if (const auto rest = pointer_to(part, child.value())) return "/" + child.key() + *rest;
  }
  return std::nullopt;
}

long double exact_number(const Json& number) {
  if (number.is_number_unsigned()) return number.get<uint64_t>();
  if (number.is_number_integer()) return number.get<int64_t>();
  return number.get<double>();
}

}  // namespace

Demands Demands::of_root(const SchemaDocument& document) {
  Demands demands(document);
  demands.add(*document.root);
  return demands;
}

std::vector<const Json*> Demands::identity() const {
  std::set<const Json*> parts(schemas_.begin(), schemas_.end());
  parts.insert(decided_.begin(), decided_.end());
  return {parts.begin(), parts.end()};
}

void Demands::refuse(const Json& place, const std::string& problem) const {
  fail("the schema at #{:.200} {}", pointer_to(place, *document_->root).value_or(""), problem);
}

void Demands::add(const Json& schema, int depth) {
  if ((json_type::of(schema) & kSchema) == 0) refuse(schema, "must be an object or a boolean");
  if (depth > kMaxReferenceDepth) refuse(schema, "is in a circle or a long chain of $ref");
  if (admits_all(schema) || std::ranges::count(schemas_, &schema) > 0) return;
  if (schema.is_object()) check_keywords(schema);
  if (const Json* reference = find(schema, "$ref", kString)) add(referent(*reference), depth + 1);
  if (const Json* parts = find(schema, "allOf", kArray)) {
    for (const Json& part : *parts) add(part, depth + 1);
  }
  // A bare reference adds nothing, and without it all uses of a definition share their rules.
  if (schema.size() > 1 || !schema.contains("$ref")) schemas_.push_back(&schema);
}

void Demands::check_keywords(const Json& schema) const {
  for (const auto& entry : schema.items()) {
    if (is_strict() && cannot_be_enforced(entry.key(), entry.value())) {
      refuse(schema, fmt::format("has {}, which cannot be enforced; remove it", entry.key()));
    }
  }
}

const Json& Demands::referent(const Json& reference) const {
  const std::string target = reference;
  if (!target.starts_with('#')) refuse(reference, "must point into the schema itself, as #/...");
  try {
    return document_->root->at(Json::json_pointer(percent_decoded(target.substr(1))));
  } catch (const Json::exception&) {
    refuse(reference, fmt::format("points to {:.120}, which is not there", quote_json(target)));
  }
}

const Json* Demands::find(const Json& schema, const char* keyword, unsigned types) const {
  const auto found = schema.find(keyword);
  if (found == schema.end()) return nullptr;
  if ((json_type::of(*found) & types) == 0) {
    refuse(*found, fmt::format("cannot be this {}", found->type_name()));
  }
  return &*found;
}

std::vector<const Json*> Demands::find_all(const char* keyword, unsigned types) const {
  std::vector<const Json*> found;
  for (const Json* schema : schemas_) {
    if (const Json* value = find(*schema, keyword, types)) found.push_back(value);
  }
  return found;
}

bool Demands::mentions(const char* keyword) const { return !find_all(keyword, kAll).empty(); }

std::optional<Demands::Alternatives> Demands::undecided() const {
  for (const bool is_exclusive : {true, false}) {
    for (const Json* list : find_all(is_exclusive ? "oneOf" : "anyOf", kArray)) {
      if (std::ranges::count(decided_, list) == 0) return Alternatives{list, is_exclusive};
    }
  }
  return std::nullopt;
}

std::vector<Demands> Demands::decide(const Alternatives& alternatives) const {
  std::vector<Demands> outcomes;
  for (const Json& option : *alternatives.list) {
    Demands& outcome = outcomes.emplace_back(*this);
    outcome.decided_.push_back(alternatives.list);
    outcome.add(option);
  }
  return outcomes;
}

unsigned Demands::allowed_types() const {
  static const std::map<std::string, unsigned> by_name{
      {"null", kNull},     {"boolean", kBoolean}, {"integer", kInteger}, {"number", kNumber},
      {"string", kString}, {"array", kArray},     {"object", kObject}};
  unsigned allowed = kAll;
  for (const Json* schema : schemas_) {
    const Json* negated = find(*schema, "not", kSchema);
    if (*schema == false || (negated && admits_all(*negated))) return 0;
    const Json* type = find(*schema, "type", kString | kArray);
    if (!type) continue;
    unsigned named = schema->value("nullable", Json()) == true ? kNull : 0;
    for (const Json& name : *type) {
      const auto found = by_name.find(name.is_string() ? name.get<std::string>() : "");
      if (found == by_name.end()) refuse(*type, fmt::format("has no type {:.60}", name.dump()));
      named |= found->second;
    }
    allowed &= named;
  }
  return allowed;
}

unsigned Demands::intended_types() const {
  if (allowed_types() != kAll) return allowed_types();
  unsigned intended = 0;
  for (const auto& [types, keywords] : kKeywordsOfType) {
    for (const char* keyword : keywords) intended |= mentions(keyword) ? types : 0;
  }
  return intended == 0 ? kAll : intended;
}

std::optional<std::vector<const Json*>> Demands::values() const {
  std::vector<const Json*> values = find_all("const", kAll);
  const std::vector<const Json*> lists = find_all("enum", kArray);
  if (values.empty() && lists.empty()) return std::nullopt;
  if (values.empty()) {
    for (const Json& value : *lists[0]) values.push_back(&value);
  }
  std::erase_if(values, [&](const Json* value) { return !admits(*value); });
  return values;
}

bool Demands::admits(const Json& value) const {
  const unsigned type = json_type::of(value);
  if ((allowed_types() & type) == 0) return false;
  for (const Json* constant : find_all("const", kAll)) {
    if (*constant != value) return false;
  }
  for (const Json* list : find_all("enum", kArray)) {
    const auto is_it = [&](const Json& member) { return &member == &value; };
    if (std::any_of(list->begin(), list->end(), is_it)) continue;
    if (std::find(list->begin(), list->end(), value) == list->end()) return false;
  }
  if (value.is_number()) return number().admits(exact_number(value));
  if (value.is_string()) {
    const std::string text = value;
    const auto length = static_cast<int>(count_characters(text));
    const Regex pattern = string_pattern(/*with_formats=*/false);
    return string_length().covers({length, length}) &&
           (pattern == Regex::any_text() || pattern.matches(text));
  }
  if (!value.is_structured() || !is_strict()) return true;
  for (const char* keyword : kKeywordsOfType.at(type)) {
    if (mentions(keyword)) refuse(value, fmt::format("cannot be checked against {}", keyword));
  }
  return true;
}

NumberDemands Demands::number() const {
  NumberDemands demands;
  const auto tighten = [&](NumberDemands::Bound& bound, int sign, const char* inclusive,
                           const char* exclusive) {
    for (const Json* schema : schemas_) {
      const Json* strict = find(*schema, exclusive, kNumber | kBoolean);  // Draft 4 has a flag.
      for (const Json* given : {find(*schema, inclusive, kNumber), strict}) {
        if (!given || given->is_boolean()) continue;
        const long double value = exact_number(*given);
        const bool is_exclusive = given == strict || (strict && *strict == true);
        if (sign * value > sign * bound.value || (value == bound.value && is_exclusive)) {
          bound = {value, is_exclusive};
        }
      }
    }
  };
  tighten(demands.low, 1, "minimum", "exclusiveMinimum");
  tighten(demands.high, -1, "maximum", "exclusiveMaximum");
  for (const Json* multiple : find_all("multipleOf", kNumber)) {
    if (demands.multiple_of && *multiple != *demands.multiple_of) {
      refuse(*multiple, "is a second multipleOf for one value; give their common multiple");
    }
    demands.multiple_of = multiple->get<double>();
  }
  return demands;
}

LengthRange Demands::counts(const char* least, const char* most) const {
  const auto read = [&](const Json* count) {
    if (*count < 0) refuse(*count, "cannot be negative");
    return static_cast<int>(std::min<double>(count->get<double>(), ebnf::kUnbounded));
  };
  LengthRange range;
  for (const Json* count : find_all(least, kInteger)) {
    range.least = std::max(range.least, read(count));
  }
  for (const Json* count : find_all(most, kInteger)) range.most = std::min(range.most, read(count));
  return range;
}

Regex Demands::string_pattern(bool with_formats) const {
  std::vector<Regex> parts;
  for (const Json* pattern : find_all("pattern", kString)) {
    parts.push_back(parse_regex(pattern->get<std::string>(), RegexMatch::Anywhere));
  }
  for (const Json* name : find_all("format", kString)) {
    if (!with_formats) break;
    if (const auto format = string_format(name->get<std::string>(), string_length())) {
      parts.push_back(*format);
    }
  }
  return Regex::all_of(parts);
}

// Before 2020, a tuple was a list in `items`.
const Json* Demands::tuple(const Json& schema) const {
  const Json* items = find(schema, "items", kSchema | kArray);
  return items && items->is_array() ? items : find(schema, "prefixItems", kArray);
}

size_t Demands::tuple_size() const {
  size_t size = 0;
  for (const Json* schema : schemas_) {
    if (const Json* firsts = tuple(*schema)) size = std::max(size, firsts->size());
  }
  return size;
}

Demands Demands::item(size_t place) const {
  Demands demands(*document_);
  for (const Json* schema : schemas_) {
    const Json* firsts = tuple(*schema);
    const Json* rest = find(*schema, "items", kSchema | kArray);
    if (rest && rest->is_array()) rest = find(*schema, "additionalItems", kSchema);
    const Json* own = firsts && place < firsts->size() ? &(*firsts)[place] : rest;
    if (own) demands.add(*own);
  }
  return demands;
}

std::vector<std::string> Demands::property_names() const {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const Json* properties : find_all("properties", kObject)) {
    for (const auto& entry : properties->items()) {
      if (seen.insert(entry.key()).second) names.push_back(entry.key());
    }
  }
  for (const std::string& name : required()) {
    if (!seen.contains(name)) names.push_back(name);
  }
  return names;
}

std::set<std::string> Demands::required() const {
  std::set<std::string> names;
  for (const Json* list : find_all("required", kArray)) {
    for (const Json& name : *list) {
      if (!name.is_string()) refuse(name, "must be a string");
      names.insert(name.get<std::string>());
    }
  }
  return names;
}

bool Demands::is_map() const {
  return property_names().empty() && (!mentions("properties") || mentions("patternProperties") ||
                                      mentions("additionalProperties"));
}

Demands Demands::key() const {
  Demands demands(*document_);
  for (const Json* schema : find_all("propertyNames", kSchema)) demands.add(*schema);
  return demands;
}

template <class Matches>
Demands Demands::member(const std::string* name, Matches matches) const {
  Demands demands(*document_);
  for (const Json* schema : schemas_) {
    const Json* properties = find(*schema, "properties", kObject);
    bool is_described = name && properties && properties->contains(*name);
    if (is_described) demands.add(properties->at(*name));
    if (const Json* patterns = find(*schema, "patternProperties", kObject)) {
      for (const auto& entry : patterns->items()) {
        if (!matches(entry.key())) continue;
        demands.add(entry.value());
        is_described = true;
      }
    }
    const Json* other = find(*schema, "additionalProperties", kSchema);
    if (other && !is_described) demands.add(*other);
  }
  return demands;
}

Demands Demands::property(const std::string& name) const {
  return member(&name, [&](const std::string& pattern) {
    return parse_regex(pattern, RegexMatch::Anywhere).matches(name);
  });
}

std::set<std::string> Demands::name_patterns() const {
  std::set<std::string> patterns;
  for (const Json* described : find_all("patternProperties", kObject)) {
    for (const auto& entry : described->items()) patterns.insert(entry.key());
  }
  return patterns;
}

Demands Demands::property_matching(const std::optional<std::string>& pattern) const {
  return member(nullptr, [&](const std::string& other) { return other == pattern; });
}

}  // namespace weft
