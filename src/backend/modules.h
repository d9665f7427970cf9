#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace weft {

// Finds and loads GPU back ends. The module NAME is libweft-NAME.so, which exports
//
//     extern "C" const char* weft_module_version();
//     extern "C" weft::Backend* weft_make_backend(const weft::BackendOptions&);  // Throws Error.
//
// OpenCL's also has weft_describe_devices(std::vector<std::string>& lines).
struct Modules {
  // Beside the program or library that holds this code, and ../lib from there.
  static std::vector<std::filesystem::path> own_folders();

  // Fails with the reason if the module is absent, of another version, or finds no device.
  std::unique_ptr<Backend> open(const std::string& name, const BackendOptions& options) const;
  // Null if there is no GPU that can be used. No module is touched unless its driver is there.
  std::unique_ptr<Backend> open_any_gpu(const BackendOptions& options) const;
  // A line for each kind of GPU: its module, and whether its driver is there.
  std::vector<std::string> describe() const;
  // A line for each, or one that says why there is none. It loads every OpenCL driver.
  std::vector<std::string> describe_opencl_devices() const;

  std::vector<std::filesystem::path> folders = own_folders();
  std::filesystem::path root = "/";  // Stands in for / in tests.
};

}  // namespace weft
