#include "base/host.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <vector>

#include "base/arithmetic.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

// The rest of the first line that starts with `key`.
std::optional<std::string> line_after(const fs::path& file, std::string_view key) {
  std::ifstream in(file);
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return std::nullopt;
}

// Nothing if the file is absent or says "max" or -1, which both mean no limit.
std::optional<int64_t> number_in(const fs::path& file, std::string_view key = "", int index = 0) {
  std::istringstream words(line_after(file, key).value_or(""));
  int64_t value = -1;
  for (int i = 0; i <= index; ++i) {
    if (!(words >> value)) return std::nullopt;
  }
  return value >= 0 ? std::optional(value) : std::nullopt;
}

// The folders of this process's cgroups and their ancestors, in version 2 and in version 1.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream in(root / "proc/self/cgroup");
  for (std::string id, names, path;
       std::getline(in, id, ':') && std::getline(in, names, ':') && std::getline(in, path);) {
    const bool has_controller = ("," + names + ",").find("," + controller + ",") != names.npos;
    if (!names.empty() && !has_controller) continue;
    folders.push_back(root / "sys/fs/cgroup" / (has_controller ? controller : ""));
    for (const fs::path& part : fs::path(path).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

int usable_processors(const fs::path& root, bool counts_siblings) {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  std::set<int64_t> cores;  // Each under the number of its first hardware thread.
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (known && !CPU_ISSET(cpu, &allowed)) continue;
    const fs::path folder = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
    const auto first = number_in(folder / "topology/thread_siblings_list");
    if (first || known) cores.insert(counts_siblings ? cpu : first.value_or(cpu));
  }
  int64_t count = std::ssize(cores);
  for (const fs::path& folder : cgroup_folders(root, "cpu")) {
    const bool version2 = number_in(folder / "cpu.max").has_value();
    const auto quota = number_in(folder / (version2 ? "cpu.max" : "cpu.cfs_quota_us"));
    const auto period =
        version2 ? number_in(folder / "cpu.max", "", 1) : number_in(folder / "cpu.cfs_period_us");
    if (quota && period > 0) count = std::min(count, ceil_div(*quota, *period));
  }
  return std::max<int>(count, 1);
}

}  // namespace

int usable_cores(const fs::path& root) { return usable_processors(root, false); }
int usable_hardware_threads(const fs::path& root) { return usable_processors(root, true); }

size_t available_memory(const fs::path& root) {
  constexpr int64_t kUnknownKib = int64_t{1} << 30;
  int64_t available =
      number_in(root / "proc/meminfo", "MemAvailable:").value_or(kUnknownKib) * 1024;
  for (const fs::path& folder : cgroup_folders(root, "memory")) {
    // Cached files count towards a cgroup's usage but give way, so only the rest is subtracted.
    const fs::path stat = folder / "memory.stat";
    if (const auto limit = number_in(folder / "memory.max")) {
      available = std::min(available, *limit - number_in(stat, "anon ").value_or(0));
    }
    if (const auto limit = number_in(folder / "memory.limit_in_bytes")) {
      available = std::min(available, *limit - number_in(stat, "total_rss ").value_or(0));
    }
  }
  for (const auto& [resource, key] : {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const int64_t used = number_in(root / "proc/self/status", key).value_or(0) * 1024;
    available = std::min(available, static_cast<int64_t>(limit.rlim_cur) - used);
  }
  return std::max<int64_t>(available, 0);
}

size_t peak_memory() { return number_in("/proc/self/status", "VmHWM:").value_or(0) * 1024; }

std::string processor_name() {
  return line_after("/proc/cpuinfo", "model name\t: ").value_or("unknown processor");
}

std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::filesystem::path user_cache_folder() {
  const std::string home(environment_variable("HOME"));
  std::string cache(environment_variable("XDG_CACHE_HOME"));
  // Service files and .env files leave a tilde unexpanded.
  if (cache == "~" || cache.starts_with("~/")) return home + cache.substr(1);
  if (!cache.empty()) return cache;
  return home.empty() ? "" : home + "/.cache";
}

}  // namespace weft
