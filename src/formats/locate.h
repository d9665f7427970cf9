#pragma once

#include <filesystem>
#include <string_view>

#include "weft/types.h"

// `progress` runs on the calling thread, also while a download waits. An exception that it throws
// cancels the download and reaches the caller unchanged; the next call resumes.
namespace weft {

// Turns what a user calls a model into a local Hugging Face folder or GGUF file, downloading what
// is missing. `model` is a folder, a .gguf file, `owner/name` or `owner/name:Q4_K_M`. A model that
// is complete in the cache costs no network call.
std::filesystem::path locate_model(std::string_view model, const ProgressCallback& progress = {});

// As locate_model, but always asks the hub for the newest revision, and checks the hash of every
// cached file, replacing those that differ.
std::filesystem::path pull_model(std::string_view model, const ProgressCallback& progress = {});

// As locate_model, but the folder may lack weights. A GGUF file holds its own tokenizer, so it is
// still downloaded whole.
std::filesystem::path locate_tokenizer(std::string_view model,
                                       const ProgressCallback& progress = {});

}  // namespace weft
