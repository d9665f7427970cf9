#pragma once

#include <vector>

#include "server/api/request_field.h"
#include "weft/sampling_params.h"

// Fields that every API shape and `weft generate` read alike. Ranges are left to the engine.
namespace weft {

// temperature, top_p, min_p, stop, the penalties, logit_bias and ignore_eos.
void read_sampling_fields(RequestObject& request, SamplingParams& sampling);

std::vector<std::string> read_stop_strings(const RequestField& field);
std::vector<TokenId> read_token_ids(const RequestField& field);

// OpenAI's completions take a count as logprobs, and its chats take true and top_logprobs.
void read_logprob_fields(RequestObject& request, SamplingParams& sampling);

}  // namespace weft
