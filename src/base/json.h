#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace weft {

// Keys keep their order, because chat templates print them.
using Json = nlohmann::ordered_json;

// Errors name `origin` and the place. Nesting is bounded, so the result is safe to recurse over.
Json parse_json(std::string_view text, std::string_view origin);

// Reads a file that must hold one object.
Json read_json_object(const std::filesystem::path& path);

// A JSON string, with U+FFFD for bytes that are not UTF-8.
std::string quote_json(std::string_view text);

}  // namespace weft
