#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/join_outputs.h"
#include "text/reply/reply_part.h"

namespace weft {

// An Output with all that a server shows of it. Its text is that of the content parts.
struct ReplyUpdate : Output {
  std::vector<ReplyPart> parts;
  // The prompt's tokens from its second on, if they are to be scored. They come before any other.
  std::vector<Token> scored;
  std::optional<std::string> stop_string;  // That ended the reply.
  int reasoning_tokens = 0;                // So far.
};

inline void append(ReplyUpdate& whole, ReplyUpdate part) {
  for (const ReplyPart& added : part.parts) add_part(whole.parts, added.kind, added.text);
  std::ranges::move(part.scored, std::back_inserter(whole.scored));
  whole.stop_string = std::move(part.stop_string);
  whole.reasoning_tokens = part.reasoning_tokens;
  append(static_cast<Output&>(whole), std::move(part));
}

}  // namespace weft
