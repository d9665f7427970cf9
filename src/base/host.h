#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

// What this process may use of the machine. `root` stands in for / in tests.
namespace weft {

// Physical cores in the affinity mask, within any cgroup quota. At least 1.
int usable_cores(const std::filesystem::path& root = "/");

// The same, but it counts each of a core's hardware threads.
int usable_hardware_threads(const std::filesystem::path& root = "/");

// Memory that can be taken without swapping, within cgroup limits and `ulimit`.
size_t available_memory(const std::filesystem::path& root = "/");

// The most that this process has had resident, in bytes.
size_t peak_memory();

std::string processor_name();

// Empty if it is not set.
std::string_view environment_variable(const char* name);

// XDG_CACHE_HOME, or .cache in the home folder. Empty if neither is known.
std::filesystem::path user_cache_folder();

}  // namespace weft
