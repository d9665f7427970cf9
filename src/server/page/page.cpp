#include "page.h"

#include <algorithm>

namespace weft {
namespace {

struct EmbeddedFile {
  std::string_view path;
  PageFile file;
};

constexpr EmbeddedFile kEmbeddedFiles[] = {
#include "page_files.inc"
};

}  // namespace

std::optional<PageFile> find_page_file(std::string_view path) {
  const auto* found = std::ranges::find(kEmbeddedFiles, path, &EmbeddedFile::path);
  if (found == std::end(kEmbeddedFiles)) return std::nullopt;
  return found->file;
}

}  // namespace weft
