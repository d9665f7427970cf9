#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace weft {

using TokenId = int32_t;

// One turn of a chat. Its text is never read as control tokens.
struct Message {
  std::string role;  // "system", "user" or "assistant"
  std::string content;
};

// Called as a download advances, with bytes done and bytes in all.
using ProgressCallback = std::function<void(std::string_view file, uint64_t done, uint64_t total)>;

}  // namespace weft
