#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// A GPU and its one in-order queue, in plain C++. CUDA's runtime and OpenCL each implement it,
// and the functions that launch kernels on it.
namespace weft::gpu {

// The widest matrix instruction that a device uses. Each includes those before it.
enum class MatrixUnits {
  None,       // Plain kernels, in f32.
  Warp,       // mma.sync, ldmatrix and cp.async, on warps of 32. In OpenCL, DPAS.
  Warpgroup,  // Hopper's wgmma, with bulk copies.
};

// As WEFT_GPU_MATRIX_UNITS spells it.
inline std::string_view name_of(MatrixUnits units) {
  if (units == MatrixUnits::None) return "none";
  return units == MatrixUnits::Warp ? "warp" : "warpgroup";
}

struct DeviceInfo {
  std::string name;
  int warp_width = 32;
  int multiprocessors = 1;
  size_t shared_bytes = 48 << 10;  // The most that one block may ask for.
  MatrixUnits matrix_units = MatrixUnits::None;
  bool overlaps_launches = false;  // A kernel may start before the one ahead of it has ended.
  bool has_graphs = false;
  bool compiles_kernels = false;
  size_t largest_allocation = SIZE_MAX;
  std::string path;    // Which kernels run, where the fields above do not say.
  std::string driver;  // Its version, if it compiles the kernels.
};

using Memory = std::unique_ptr<std::byte, void (*)(std::byte*)>;
using Handle = std::shared_ptr<void>;  // An event or a graph.

// Failures throw Error, with the runtime's own words.
class Device {
 public:
  // Fails if there is no driver or no GPU. It takes the widest matrix instructions up to `most`,
  // or without that the fastest. It takes warps of `warp_width` if it can run them.
  explicit Device(std::optional<MatrixUnits> most = {}, int warp_width = 0);
  // For a runtime that is opened elsewhere. It takes over the stream.
  Device(DeviceInfo info, void* stream) : info_(std::move(info)), stream_(stream) {}
  Device(const Device&) = delete;
  ~Device();

  const DeviceInfo& info() const { return info_; }
  size_t free_memory() const;

  // Aligned to 256 bytes. They take effect at once, even while a graph is being recorded.
  Memory allocate(size_t bytes);
  Memory allocate_zeroed(size_t bytes);
  Memory allocate_pinned(size_t bytes);  // On the host. Kernels may write to it.

  // Queued. Host memory that is not pinned may be reused as soon as `upload` returns.
  void upload(void* to, const void* from, size_t bytes);
  void download(void* to, const void* from, size_t bytes);
  void copy(void* to, const void* from, size_t bytes);

  Handle make_event();
  void signal(const Handle& event);  // Queued.
  void wait(const Handle& event);
  double seconds_between(const Handle& first, const Handle& second);
  void finish();

  // Launches between these two are kept and not run.
  void begin_graph();
  Handle end_graph();
  void replay(const Handle& graph);

  // While this is set, kernels are compiled and not run.
  void rehearse(bool is_on) { is_rehearsing_ = is_on; }
  bool is_rehearsing() const { return is_rehearsing_; }

  // How often each kernel has been launched or recorded, by the name given to `launch`.
  const std::map<std::string_view, int64_t>& launches() const { return launches_; }

  // From now on each launch is timed by itself, so there are no graphs and no overlap.
  void start_profile();
  // Each kernel's total time, on stderr. Nothing unless a profile was started.
  void print_profile();

  // For `launch`, which calls the last two on either side of a kernel.
  void* stream() const { return stream_; }
  void before_launch();
  void count_launch(std::string_view name);

 private:
  class Profile;

  DeviceInfo info_;
  void* stream_ = nullptr;
  bool is_rehearsing_ = false;
  std::map<std::string_view, int64_t> launches_;
  std::shared_ptr<Profile> profile_;
};

// The device, as WEFT_GPU_MATRIX_UNITS, WEFT_WARP_SIZE and WEFT_GPU_PROFILE ask for it.
std::shared_ptr<Device> open_device();
bool wants_profile();

// Device memory that grows on demand. What it outgrows is kept, since graphs may still use it.
class Scratch {
 public:
  explicit Scratch(Device& device) : device_(device) {}

  // Zeroed when it is new, and otherwise as the last user left it.
  template <class T = std::byte>
  T* ensure(size_t count) {
    return reinterpret_cast<T*>(ensure_bytes(count * sizeof(T)));
  }

 private:
  std::byte* ensure_bytes(size_t bytes);

  Device& device_;
  std::vector<Memory> blocks_;
  size_t size_ = 0;
};

}  // namespace weft::gpu
