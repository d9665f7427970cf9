#pragma once

#include <string_view>
#include <vector>

namespace weft {

// A key of TensorRT-LLM's that sets nothing in Weft.
struct ForeignKey {
  std::string_view section;
  std::string_view name;
  // Why it cannot be honoured. Empty for a key that only tunes TensorRT-LLM, and can be ignored.
  std::string_view refusal;
  // Values that ask for nothing and so are not refused, besides null, false, 0 and empty ones.
  std::vector<std::string_view> harmless;
};

std::vector<ForeignKey> foreign_keys();

}  // namespace weft
