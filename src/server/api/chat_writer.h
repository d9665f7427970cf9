#pragma once

#include "server/api/api.h"
#include "server/api/common_fields.h"

namespace weft {

// For /v1/chat/completions.
std::unique_ptr<ReplyWriter> make_chat_writer(ChoiceOptions options, bool shows_reasoning);

}  // namespace weft
