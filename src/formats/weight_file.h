#pragma once

#include <filesystem>
#include <string_view>

#include "base/files.h"
#include "formats/tensor_view.h"

// What the GGUF and safetensors readers share.
namespace weft {

// Maps a file of weights. Says so if it is empty, or a Git LFS pointer or web page in their place.
MappedFile map_weight_file(const std::filesystem::path& path);

[[noreturn]] void fail_cut_off(const std::filesystem::path& path, std::string_view what);

// An error unless every extent is positive and their product is of a sane size.
int64_t count_elements(const std::filesystem::path& path, std::string_view name,
                       const std::vector<int64_t>& shape);

// An error unless they lie inside `data`.
std::span<const std::byte> tensor_bytes(const std::filesystem::path& path, std::string_view name,
                                        std::span<const std::byte> data, uint64_t offset,
                                        size_t size);

// Checks a tensor's shape, and that it lies inside `data`.
TensorView make_tensor_view(const std::filesystem::path& path, std::string_view name, DType type,
                            std::vector<int64_t> shape, std::span<const std::byte> data,
                            uint64_t offset);

}  // namespace weft
