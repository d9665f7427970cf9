#pragma once

#include <filesystem>
#include <string_view>

#include "weft/types.h"

namespace weft::hub {

enum class Need { Model, NewestModel, Tokenizer };

// The cached folder or GGUF file of `repo`, a valid owner/name, after downloading what is missing.
// The cache moves to a new revision only once all that is needed of it has arrived.
std::filesystem::path obtain(std::string_view repo, std::string_view tag, Need need,
                             const ProgressCallback& progress);

}  // namespace weft::hub
