#include "backend/opencl/compiler.h"

#include <ranges>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/stopwatch.h"

namespace weft::opencl {
namespace {

constexpr size_t kMostCachedBytes = 512 << 20;
constexpr size_t kMostLogBytes = 4000;

void warn_of_no_cache(std::string_view reason) {
  log::warn(fmt::format("OpenCL programs will be compiled in every run: {}", reason));
}

}  // namespace

Compiler::Compiler(const FoundDevice& device, cl_context context,
                   const std::filesystem::path& folder)
    : device_(device), context_(context) {
  if (folder.empty()) return;
  try {
    open_folder(folder);
  } catch (const Error&) {
    folder_.reset();
    warn_of_no_cache(fmt::format("{} cannot be written; set XDG_CACHE_HOME", folder.string()));
  }
}

// The programs of old drivers and old versions go as the folder fills.
void Compiler::open_folder(const std::filesystem::path& folder) {
  const std::vector<EntryFolder::Entry> entries = folder_.emplace(folder).scan();
  size_t total = 0;
  for (const auto& [key, size] : std::views::reverse(entries)) {
    total += size;
    if (total > kMostCachedBytes) {
      folder_->remove(key);
    } else if (size > EntryFolder::file_size(0)) {
      sizes_[key] = size - EntryFolder::file_size(0);
    }
  }
}

OwnedProgram Compiler::build(std::string_view name, const std::string& source,
                             const std::string& options) {
  const DeviceFacts& facts = device_.facts;
  const TierKey key = Hasher()
                          .add(source)
                          .add(options)
                          .add(facts.name)
                          .add(facts.driver)
                          .add(facts.extensions)
                          .result();
  if (OwnedProgram kept = load(key, options)) return kept;

  const Stopwatch stopwatch;
  const char* text = source.c_str();
  cl_int status = CL_SUCCESS;
  OwnedProgram program(clCreateProgramWithSource(context_, 1, &text, nullptr, &status));
  check(status, "reading a program");
  status = clBuildProgram(program.get(), 1, &device_.id, options.c_str(), nullptr, nullptr);
  if (status != CL_SUCCESS) {
    const std::string log =
        text_from(clGetProgramBuildInfo, program.get(), device_.id, CL_PROGRAM_BUILD_LOG);
    fail("{} could not build {} ({}) for {}, with OpenCL error {}: {}", facts.driver, name, options,
         facts.name, status, log.substr(0, kMostLogBytes));
  }
  keep(key, program.get());
  log::debug(fmt::format("compiled {} {} in {:.2f} s", name, options, stopwatch.seconds()));
  return program;
}

OwnedProgram Compiler::load(const TierKey& key, const std::string& options) {
  if (!folder_ || !sizes_.contains(key)) return nullptr;
  std::vector<unsigned char> binary(sizes_[key]);
  if (folder_->read(key, std::as_writable_bytes(std::span(binary)))) return nullptr;
  const unsigned char* bytes = binary.data();
  OwnedProgram program(
      clCreateProgramWithBinary(context_, 1, &device_.id, &sizes_[key], &bytes, nullptr, nullptr));
  if (!program ||
      clBuildProgram(program.get(), 1, &device_.id, options.c_str(), nullptr, nullptr)) {
    return nullptr;
  }
  folder_->mark_used(key);
  return program;
}

void Compiler::keep(const TierKey& key, cl_program program) {
  if (!folder_) return;
  std::vector<std::byte> binary(
      value_from<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES));
  std::byte* bytes = binary.data();
  if (binary.empty() || clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes,
                                         static_cast<void*>(&bytes), nullptr)) {
    return;
  }
  const std::error_code error = folder_->write(key, binary);
  if (!error) {
    sizes_[key] = binary.size();
  } else if (error != std::errc::operation_canceled) {
    folder_.reset();
    warn_of_no_cache(error.message());
  }
}

}  // namespace weft::opencl
