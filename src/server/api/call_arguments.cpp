#include "server/api/call_arguments.h"

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "server/api/json_writer.h"
#include "weft/error.h"

namespace weft {
namespace {

// Null for bad JSON.
Json parse_model_json(std::string_view text) {
  // The parser would pass over a byte order mark, and all that follows a zero byte.
  if (text.starts_with("\xef\xbb\xbf") || text.find('\0') != text.npos) return nullptr;
  try {
    return parse_json(text, "the arguments");
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

std::string arguments_as_object(std::string_view arguments) {
  if (arguments.empty()) return "{}";
  if (parse_model_json(arguments).is_object()) return std::string(arguments);
  return JsonWriter().object().add("INVALID_JSON", arguments).take();
}

std::string free_text_to_arguments(std::string_view input) {
  return JsonWriter().object().add("input", input).take();
}

std::string arguments_to_free_text(std::string_view arguments) {
  const Json parsed = parse_model_json(arguments);
  const auto input = parsed.find("input");
  if (input == parsed.end() || !input->is_string()) return std::string(arguments);
  return input->get<std::string>();
}

}  // namespace weft
