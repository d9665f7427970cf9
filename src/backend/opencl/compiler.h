#pragma once

#include <filesystem>
#include <map>

#include "backend/opencl/devices.h"
#include "backend/opencl/program.h"
#include "cache/tiers/entry_folder.h"

namespace weft::opencl {

// Builds programs for one device, and keeps their binaries in a folder. An entry's key covers the
// source, the options, the device and the driver. One that is damaged is built again, and a folder
// that cannot be written only costs a warning.
class Compiler {
 public:
  // An empty path keeps nothing.
  Compiler(const FoundDevice& device, cl_context context, const std::filesystem::path& folder);

  // Fails with the driver's log.
  OwnedProgram build(std::string_view name, const std::string& source, const std::string& options);

 private:
  void open_folder(const std::filesystem::path& folder);
  OwnedProgram load(const TierKey& key, const std::string& options);
  void keep(const TierKey& key, cl_program program);

  const FoundDevice& device_;
  cl_context context_;
  std::optional<EntryFolder> folder_;
  std::map<TierKey, size_t> sizes_;
};

}  // namespace weft::opencl
