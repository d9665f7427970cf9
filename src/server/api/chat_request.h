#pragma once

#include "server/api/chat_draft.h"
#include "server/api/request_field.h"

namespace weft {

// The fields of a chat completion that make its prompt.
ChatDraft read_chat_draft(RequestObject& request);

}  // namespace weft
