#pragma once

#include <filesystem>
#include <string_view>

#include "weft/types.h"

namespace weft {

// Turns what a user calls a model into a local Hugging Face folder or GGUF file, downloading what
// is missing. `model` is a folder, a .gguf file, `owner/name` or `owner/name:Q4_K_M`.
std::filesystem::path locate_model(std::string_view model, const ProgressCallback& progress = {});

}  // namespace weft
