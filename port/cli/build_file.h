#pragma once

#include "cli/output.h"

namespace weft::port {

inline constexpr std::string_view kBuildFileMark = "# Written by weft-port";

// A CMakeLists.txt: a program for each file with `main`, or else a library.
std::string build_file(const Project& project, const Layout& layout);

}  // namespace weft::port
