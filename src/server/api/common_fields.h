#pragma once

#include "server/api/inference.h"
#include "server/api/request_field.h"

// Fields that all generating routes take, with the extras of other servers.
namespace weft {

inline RequestObject request_object(const Json& body) {
  return RequestField("", body, "the request");
}

// Reads the model, the stream flag, sampling and the other servers' spellings of an output format.
// The first of `length_keys` that is set gives max_tokens.
Inference read_common_fields(RequestObject& request,
                             std::initializer_list<std::string_view> length_keys);

// The keys by which OpenAI bills, routes and records a request.
void ignore_openai_account_fields(RequestObject& request);

// For chat completions and completions.
struct ChoiceOptions {
  int n = 1;
  bool logprobs = false;
  bool final_usage = false;    // A stream ends with a chunk that has the usage.
  bool running_usage = false;  // Every chunk has it.
};

// Reads n, the log probabilities, response_format and stream_options.
ChoiceOptions read_choice_fields(RequestObject& request, Inference& inference);

}  // namespace weft
