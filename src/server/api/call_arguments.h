#pragma once

#include <string>
#include <string_view>

// A call's arguments, for where the text that the model wrote will not do.
namespace weft {

// Always a JSON object: the text itself, or else one that keeps it under the key INVALID_JSON.
std::string arguments_as_object(std::string_view arguments);

// Templates know only functions, so a tool that takes free text is one with a single parameter.
inline constexpr std::string_view kFreeTextSchema =
    R"({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]})";
std::string free_text_to_arguments(std::string_view input);
// All of `arguments`, if they do not keep to the schema.
std::string arguments_to_free_text(std::string_view arguments);

}  // namespace weft
