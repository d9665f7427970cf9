#pragma once

#include <optional>
#include <string>

namespace weft {

// What a reply's content must match.
struct OutputFormat {
  enum class Kind { JsonObject, JsonSchema, Regex, Ebnf };

  Kind kind = Kind::JsonObject;
  std::string source;  // The schema as JSON text, the pattern, or the rules.
};

struct ToolChoice {
  enum class Kind { Auto, None, Required, Named };

  Kind kind = Kind::Auto;
  std::string name;  // One of the request's tools.
  bool parallel = true;
};

// What a request demands of the form of its replies.
struct ReplyShape {
  std::optional<OutputFormat> format;
  ToolChoice tool_choice;
};

}  // namespace weft
