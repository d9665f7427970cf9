#pragma once

#include <optional>

#include "server/api/api.h"

namespace weft {

// How a thinking block's signature begins. Reasoning that is not to be shown follows it there, so
// that it still comes back with the next request.
inline constexpr std::string_view kThinkingSignature = "weft:";

// For /v1/messages.
std::unique_ptr<ReplyWriter> make_messages_writer(std::optional<int> max_tokens,
                                                  bool shows_reasoning);

}  // namespace weft
