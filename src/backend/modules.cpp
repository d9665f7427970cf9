#include "backend/modules.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "base/log.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

struct GpuKind {
  std::string_view module;
  std::string_view vendor;
  std::array<std::string_view, 2> driver_files;  // Any one shows that the driver is there.
  const char* visible_devices = nullptr;         // The vendor's variable that chooses among them.
};

// In the order that `auto` tries them. Intel's is in most laptops and may be slower than their CPU,
// so it is taken only by name.
constexpr GpuKind kGpuKinds[] = {
    {"cuda", "NVIDIA", {"dev/nvidiactl", "usr/lib/wsl/lib/libcuda.so.1"}, "CUDA_VISIBLE_DEVICES"},
    {"hip", "AMD", {"dev/kfd"}, "HIP_VISIBLE_DEVICES"},
    {"sycl", "Intel", {}},
    {"opencl", "Intel", {}},
};

// The tests build it, to run the GPU's kernels on the CPU.
constexpr std::string_view kEmulatedModule = "emulated";

bool is_there(const fs::path& path) {
  std::error_code unknown;
  return fs::exists(path, unknown);
}

bool has_driver(const GpuKind& kind, const fs::path& root) {
  return std::ranges::any_of(kind.driver_files, [&](std::string_view file) {
    return !file.empty() && is_there(root / file);
  });
}

bool is_hidden(const GpuKind& kind) {
  const char* devices = kind.visible_devices ? std::getenv(kind.visible_devices) : nullptr;
  return devices && (*devices == '\0' || std::string_view(devices) == "-1");
}

std::string module_file(std::string_view name) { return fmt::format("libweft-{}.so", name); }

std::optional<fs::path> find_module(std::string_view name, std::span<const fs::path> folders) {
  for (const fs::path& folder : folders) {
    if (is_there(folder / module_file(name))) return folder / module_file(name);
  }
  return std::nullopt;
}

// The loader's own record of the folder, which does not change with the working directory.
fs::path folder_of_this_code() {
  Dl_info symbol;
  void* object = nullptr;
  if (dladdr1(kGpuKinds, &symbol, &object, RTLD_DL_LINKMAP) == 0) return {};
  if (*static_cast<link_map*>(object)->l_name == '\0') {
    std::error_code unknown;
    return fs::read_symlink("/proc/self/exe", unknown).parent_path();
  }
  std::array<char, PATH_MAX> origin{};
  return dlinfo(object, RTLD_DI_ORIGIN, origin.data()) == 0 ? origin.data() : "";
}

template <class Function>
Function* module_entry(void* module, const fs::path& file, const char* name) {
  void* address = dlsym(module, name);
  if (!address) fail("{} is not a back end for Weft: it lacks {}", file.string(), name);
  return reinterpret_cast<Function*>(address);
}

// A module is never unloaded: its errors and its runtime's threads may outlive the back end.
void* open_module(const fs::path& file) {
  void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!module) fail("a back end cannot be loaded: {}", dlerror());
  const std::string_view version =
      module_entry<const char*()>(module, file, "weft_module_version")();
  if (version != WEFT_VERSION) {
    fail("{} is from Weft {}, but this is {}; install the two together", file.string(), version,
         WEFT_VERSION);
  }
  return module;
}

std::unique_ptr<Backend> load_module(const fs::path& file, const BackendOptions& options) {
  return std::unique_ptr<Backend>(module_entry<Backend*(const BackendOptions&)>(
      open_module(file), file, "weft_make_backend")(options));
}

}  // namespace

std::vector<fs::path> Modules::own_folders() {
  const fs::path own = folder_of_this_code();
  if (!own.is_absolute()) return {};
  const fs::path beside = own.parent_path() / "lib";
  if (beside == own) return {own};
  return {own, beside};
}

std::unique_ptr<Backend> Modules::open(const std::string& name,
                                       const BackendOptions& options) const {
  if (name != kEmulatedModule && std::ranges::count(kGpuKinds, name, &GpuKind::module) == 0) {
    fail("unknown back end '{}'; use auto, cpu, cuda, hip, sycl or opencl", name);
  }
  if (const auto file = find_module(name, folders)) return load_module(*file, options);
  const std::vector<std::string> searched(folders.begin(), folders.end());
  fail("this build has no {} back end: {} is not in {}; use --backend cpu", name, module_file(name),
       fmt::join(searched, " or "));
}

std::unique_ptr<Backend> Modules::open_any_gpu(const BackendOptions& options) const {
  for (const GpuKind& kind : kGpuKinds) {
    if (!has_driver(kind, root) || is_hidden(kind)) continue;
    const auto file = find_module(kind.module, folders);
    if (!file) {
      log::info(fmt::format("the {} GPU is not used: this build has no {} back end", kind.vendor,
                            kind.module));
      continue;
    }
    try {
      return load_module(*file, options);
    } catch (const Error& error) {
      log::warn(fmt::format("the {} GPU is not used: {}", kind.vendor, error.what()));
    }
  }
  return nullptr;
}

std::vector<std::string> Modules::describe() const {
  std::vector<std::string> lines;
  for (const GpuKind& kind : kGpuKinds) {
    const auto file = find_module(kind.module, folders);
    std::string& line = lines.emplace_back(
        fmt::format("{}: {}", kind.module, file ? file->string() : "not in this build"));
    if (has_driver(kind, root)) {
      line += fmt::format("; {}'s driver is there", kind.vendor);
      if (is_hidden(kind)) line += fmt::format(", but {} hides its GPUs", kind.visible_devices);
    } else if (file && !kind.driver_files[0].empty()) {
      line += fmt::format("; no {} driver", kind.vendor);
    }
  }
  return lines;
}

std::vector<std::string> Modules::describe_opencl_devices() const {
  std::vector<std::string> lines;
  const auto file = find_module("opencl", folders);
  try {
    if (!file) return {};
    module_entry<void(std::vector<std::string>&)>(open_module(*file), *file,
                                                  "weft_describe_devices")(lines);
  } catch (const Error& error) {
    return {error.what()};
  }
  return lines;
}

}  // namespace weft
