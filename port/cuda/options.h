#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace weft::port {

enum class Target { Sycl, Hip };

inline constexpr int kCudaWarpSize = 32;
inline constexpr int kNativeWarpSize = 0;

struct Options {
  Target target = Target::Sycl;
  int warp_size = kCudaWarpSize;
  std::filesystem::path cuda_include;
  bool shows_warnings = true;
  std::string warp_parameter;  // The template parameter that is a kernel's width, if any.
};

// What matters of a compiler's command line. Paths are canonical.
struct Flags {
  std::vector<std::filesystem::path> include_folders;
  std::vector<std::filesystem::path> system_folders;
  std::vector<std::filesystem::path> forced_includes;
  std::vector<std::string> macros;   // As -DNAME=VALUE or -UNAME.
  std::vector<std::string> dialect;  // As -funsigned-char.
  std::string standard;              // As c++17.
  bool is_cuda = false;              // Whatever the file's name says.

  bool operator==(const Flags&) const = default;
};

enum class Language { Cuda, Cpp, C };

struct Input {
  std::filesystem::path path;
  Flags flags;
  Language language = Language::Cuda;
  bool is_header = false;
  bool is_in_database = false;

  // Known once it is parsed.
  bool has_main = false;
  bool has_ptx = false;
};

}  // namespace weft::port
