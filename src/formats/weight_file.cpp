#include "formats/weight_file.h"

#include <fmt/format.h>

#include "base/error.h"

namespace weft {

MappedFile map_weight_file(const std::filesystem::path& path) {
  MappedFile file(path);
  const std::string_view text(reinterpret_cast<const char*>(file.bytes().data()),
                              file.bytes().size());
  if (text.empty()) fail("{} is empty; download it again", path.string());
  if (text.starts_with("version https://git-lfs")) {
    fail("{} is a Git LFS pointer, not the weights; run `git lfs pull`", path.string());
  }
  if (text.starts_with("<!DOCTYPE") || text.starts_with("<!doctype") || text.starts_with("<html")) {
    fail("{} is a web page, not the weights; download the file itself", path.string());
  }
  return file;
}

void fail_cut_off(const std::filesystem::path& path, std::string_view what) {
  fail("{} is cut off or damaged: {} runs past the end of the file; download it again",
       path.string(), what);
}

int64_t count_elements(const std::filesystem::path& path, std::string_view name,
                       const std::vector<int64_t>& shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 48;
  int64_t elements = 1;
  for (const int64_t extent : shape) {
    if (extent <= 0 || extent > kMaxElements / elements) {
      fail("{}: tensor '{}' has the impossible shape [{}]", path.string(), name,
           fmt::join(shape, ", "));
    }
    elements *= extent;
  }
  return elements;
}

std::span<const std::byte> tensor_bytes(const std::filesystem::path& path, std::string_view name,
                                        std::span<const std::byte> data, uint64_t offset,
                                        size_t size) {
  if (offset > data.size() || size > data.size() - offset) {
    fail_cut_off(path, fmt::format("tensor '{}' (offset {}, {} bytes)", name, offset, size));
  }
  return data.subspan(offset, size);
}

TensorView make_tensor_view(const std::filesystem::path& path, std::string_view name, DType type,
                            std::vector<int64_t> shape, std::span<const std::byte> data,
                            uint64_t offset) {
  const int64_t elements = count_elements(path, name, shape);
  const int64_t width = shape.empty() ? 1 : shape.back();
  if (width % info(type).block_elements != 0) {
    fail("{}: tensor '{}' is {} wide, which is no multiple of the {} in a block of {}",
         path.string(), name, width, info(type).block_elements, info(type).name);
  }
  const auto bytes = tensor_bytes(path, name, data, offset, byte_size(type, elements));
  return {.type = type, .shape = std::move(shape), .bytes = bytes};
}

}  // namespace weft
