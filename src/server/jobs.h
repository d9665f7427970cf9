#pragma once

#include <vector>

#include "engine/engine_core.h"
#include "server/api/inference.h"

// From a client's request to the engine's. These throw Error for what cannot be honoured.
namespace weft {

// The first prompt's tokens, however many they are.
std::vector<TokenId> prompt_tokens(const Inference& inference, const ModelText& text);

// A job for each prompt, not yet constrained.
std::vector<Job> make_jobs(const Inference& inference, const EngineCore& engine);

}  // namespace weft
