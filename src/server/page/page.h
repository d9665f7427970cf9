#pragma once

#include <optional>
#include <string_view>

// The chat page. Its files, in files/, are built into the program.
namespace weft {

struct PageFile {
  std::string_view content_type;
  std::string_view body;  // It lasts as long as the program.
};

// `path` has no query. The page is at "/", and what it loads is under "/page/".
std::optional<PageFile> find_page_file(std::string_view path);

}  // namespace weft
