#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

// What the readers of calls need to know of a request's tools, which are a list in OpenAI's shape.
namespace weft {

// Whether a call of `name` is to be believed. One that the model has marked as a call may name a
// tool that does not exist: the client can tell it so.
bool is_call_of(const Json& tools, std::string_view name, bool is_marked);

// The JSON types that a tool's schema allows for a parameter, for syntaxes that write every value
// as bare text. If the schema does not say, all are allowed.
class ParameterType {
 public:
  ParameterType() = default;
  ParameterType(const Json& tools, std::string_view tool, std::string_view parameter);

  bool is_always_string() const;
  // The JSON for a value. Text that is no other allowed value is a string.
  std::string to_json(std::string_view text) const;

 private:
  unsigned types_ = ~0U;
};

}  // namespace weft
