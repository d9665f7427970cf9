#pragma once

#include "server/api/api.h"
#include "server/api/common_fields.h"

namespace weft {

// For /v1/completions. With `echoed` prompts, a choice begins with its own.
std::unique_ptr<ReplyWriter> make_completion_writer(ChoiceOptions options,
                                                    bool shows_control_tokens,
                                                    std::vector<Inference::Prompt> echoed);

}  // namespace weft
