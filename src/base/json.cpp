#include "base/json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"

namespace weft {
namespace {

constexpr int kMaxDepth = 128;

int nesting_depth(std::string_view text) {
  int depth = 0;
  int deepest = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (in_string) continue;
    if (c == '[' || c == '{') deepest = std::max(deepest, ++depth);
    if (c == ']' || c == '}') --depth;
  }
  return deepest;
}

}  // namespace

Json parse_json(std::string_view text, std::string_view origin) {
  if (nesting_depth(text) > kMaxDepth) fail("{} nests more than {} levels deep", origin, kMaxDepth);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();  // "[json.exception.kind.id] reason"
    fail("{} is not valid JSON: {:.200}", origin, reason.substr(reason.find("] ") + 2));
  }
}

Json read_json_object(const std::filesystem::path& path) {
  Json json = parse_json(read_text_file(path), path.string());
  if (!json.is_object())
    fail("{} must hold a JSON object, not {}", path.string(), json.type_name());
  return json;
}

}  // namespace weft
