#pragma once

#include "base/json.h"
#include "weft/engine.h"

namespace weft::cli {

// A whole reply, as `run --json` and `generate` print it.
Json reply_to_json(const Output& reply, bool with_logprobs);

}  // namespace weft::cli
