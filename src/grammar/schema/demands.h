#pragma once

#include <compare>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "grammar/regex/regex.h"
#include "grammar/schema/number_rules.h"

namespace weft {

// A whole JSON Schema.
struct SchemaDocument {
  const Json* root = nullptr;
  bool is_strict = true;  // If not, keywords that cannot be enforced are passed over.
};

// Sets of JSON types. A number is an integer or a fraction.
namespace json_type {
inline constexpr unsigned kNull = 1, kBoolean = 2, kInteger = 4, kFraction = 8, kString = 16,
                          kArray = 32, kObject = 64, kAll = 127;
unsigned of(const Json& value);
}  // namespace json_type

// All that a document asks of one value: the subschemas that hold for it at once, with $ref and
// allOf followed. Throws Error wherever it meets a keyword that is malformed or cannot be enforced.
class Demands {
 public:
  // Of a value that nothing is asked of.
  explicit Demands(const SchemaDocument& document) : document_(&document) {}
  static Demands of_root(const SchemaDocument& document);

  // Equal for demands that come from the same subschemas.
  std::vector<const Json*> identity() const;
  bool is_strict() const { return document_->is_strict; }

  // An anyOf or oneOf that is still to be decided.
  struct Alternatives {
    const Json* list = nullptr;
    bool is_exclusive = false;
  };
  std::optional<Alternatives> undecided() const;
  // The demands with each of those taken.
  std::vector<Demands> decide(const Alternatives& alternatives) const;

  // The rest take no account of what is undecided.

  unsigned allowed_types() const;
  // Where no type is named, those that the keywords speak of.
  unsigned intended_types() const;
  // The members of enum and const that keep to all else, if there is such a keyword.
  std::optional<std::vector<const Json*>> values() const;

  NumberDemands number() const;
  LengthRange string_length() const { return counts("minLength", "maxLength"); }
  Regex string_pattern(bool with_formats = true) const;

  LengthRange item_count() const { return counts("minItems", "maxItems"); }
  // Items from this place on are all alike.
  size_t tuple_size() const;
  Demands item(size_t place) const;

  LengthRange property_count() const { return counts("minProperties", "maxProperties"); }
  // Those that are described or required, in the schema's order.
  std::vector<std::string> property_names() const;
  std::set<std::string> required() const;
  // Whether it is a map: an object whose names are left to the writer.
  bool is_map() const;
  Demands key() const;
  Demands property(const std::string& name) const;
  // The keys of patternProperties, and a value whose name matches one of them alone, or none.
  std::set<std::string> name_patterns() const;
  Demands property_matching(const std::optional<std::string>& pattern) const;

  // Whether a value keeps to them. A list or object must be asked nothing but its type.
  bool admits(const Json& value) const;
  bool mentions(const char* keyword) const;

  [[noreturn]] void refuse(const Json& place, const std::string& problem) const;

 private:
  void add(const Json& schema, int depth = 0);
  void check_keywords(const Json& schema) const;
  const Json& referent(const Json& reference) const;
  // A keyword's value, if the schema has it. It must be of one of these types.
  const Json* find(const Json& schema, const char* keyword, unsigned types) const;
  std::vector<const Json*> find_all(const char* keyword, unsigned types) const;
  const Json* tuple(const Json& schema) const;
  LengthRange counts(const char* least, const char* most) const;
  template <class Matches>
  Demands member(const std::string* name, Matches matches) const;

  const SchemaDocument* document_;
  std::vector<const Json*> schemas_;
  std::vector<const Json*> decided_;
};

}  // namespace weft
