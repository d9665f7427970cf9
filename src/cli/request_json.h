#pragma once

#include <string_view>

#include "base/json.h"
#include "weft/engine.h"

// One line of the input of `generate`. Errors name the key; the caller names the line.
namespace weft::cli {

// Fails unless the line is one JSON object.
Json parse_request_line(std::string_view line);

// Null if the object has none.
Json request_id(const Json& object);

// Checks names and types, and leaves ranges to the engine. A null is as good as no key.
Request request_from_json(const Json& object, const SamplingParams& defaults);

}  // namespace weft::cli
