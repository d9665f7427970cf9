#pragma once

#include "grammar/reply_shape.h"
#include "server/api/request_field.h"

// The many spellings of structured output. A request may use only one.
namespace weft {

// An object with a type: response_format, Responses' text.format, or Anthropic's format.
void read_output_format(const RequestField& field, ReplyShape& shape);

// The fields of vLLM (structured_outputs, guided_*), llama-server and SGLang.
void read_guided_fields(RequestObject& request, ReplyShape& shape);

}  // namespace weft
