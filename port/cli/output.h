#pragma once

#include "cuda/project.h"

namespace weft::port {

bool is_under(const std::filesystem::path& path, const std::filesystem::path& folder);

// Where each file goes. The output folder mirrors the input root, and what lies outside that root
// goes under external/.
class Layout {
 public:
  // An empty `in_root` stands for the deepest folder that holds every file.
  Layout(const Project& project, std::filesystem::path in_root, const std::filesystem::path& out);

  const std::filesystem::path& out() const { return out_; }

  // Relative to `out()`. Empty for a folder that holds none of the files.
  std::filesystem::path mirror(const std::filesystem::path& path) const;
  // The same, but a compiled .cu file gets an ending that the target's compiler knows.
  std::filesystem::path name(const SourceFile& file) const;

 private:
  const Project& project_;
  std::filesystem::path out_;
  std::filesystem::path root_;
  std::filesystem::path outer_root_;
};

// Mends those #include lines whose files the layout moves apart.
void redirect_includes(Project& project, const Layout& layout);

// Throws, before it writes anything, if that would replace an input, or any file in a folder that
// is not an earlier output.
void write_output(const Project& project, const Layout& layout);

}  // namespace weft::port
