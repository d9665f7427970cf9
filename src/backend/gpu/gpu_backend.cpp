#include "backend/gpu/gpu_backend.h"

#include <array>
#include <optional>
#include <unordered_map>

#include "backend/gpu/attention.h"
#include "backend/gpu/products.h"
#include "backend/gpu/recurrence.h"
#include "backend/gpu/rows.h"
#include "backend/gpu/sampler.h"
#include "backend/gpu/step_upload.h"
#include "base/error.h"
#include "base/host.h"

namespace weft::gpu {
namespace {

// Raise it with any change to a page's layout or to a single bit of what the kernels compute.
constexpr int kGpuNumericsVersion = 1;

std::string path_of(const DeviceInfo& info) {
  if (!info.path.empty()) return info.path;
  return fmt::format("{} matrix units, warps of {}",
                     info.matrix_units == MatrixUnits::None ? "no" : name_of(info.matrix_units),
                     info.warp_width);
}

class GpuBackend final : public Backend {
 public:
  GpuBackend(std::shared_ptr<Device> device, const BackendOptions& options)
      : device_(std::move(device)),
        float32_(options.float32),
        int8_cache_(options.int8_cache),
        products_(*device_, options.threads > 0 ? options.threads : usable_cores(),
                  options.float32),
        attention_(*device_, options),
        recurrence_(*device_),
        sampler_(*device_),
        upload_(*device_),
        ends_{StepEnd{device_->make_event()}, StepEnd{device_->make_event()}} {}

  ~GpuBackend() override {
    try {
      abandon_step();
      device_->finish();
      device_->print_profile();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a step has reported it.
    }
  }

  std::string description() const override {
    return fmt::format("gpu ({}), {}{}", device_->info().name, path_of(device_->info()),
                       int8_cache_ ? ", 8-bit K and V" : "");
  }

  // Kernels split their sums by the size of the device, so that is part of it.
  std::string numerics() const override {
    const DeviceInfo& info = device_->info();
    return fmt::format("gpu {} {} {} x{} {} {}{}", kGpuNumericsVersion, info.name, info.driver,
                       info.multiprocessors, path_of(info), float32_ ? "f32" : "auto",
                       int8_cache_ ? " int8" : "");
  }

  bool is_gpu() const override { return true; }
  bool is_asynchronous() const override { return true; }
  bool replays_graphs() const override { return device_->info().has_graphs; }
  bool compiles_kernels() const override { return device_->info().compiles_kernels; }

  size_t free_memory() const override { return device_->free_memory(); }
  size_t largest_allocation() const override { return device_->info().largest_allocation; }

  size_t matrix_bytes(const MatrixSource& source, bool /*repack*/) const override {
    return Products::matrix_bytes(source);
  }

  size_t embedding_bytes(const MatrixSource& source) const override {
    MatrixSource stored = source;
    stored.keep_as = source.type;
    return Products::matrix_bytes(stored);
  }

  size_t page_bytes(const HeadShape& shape) const override { return attention_.page_bytes(shape); }

  size_t state_bytes(const RecurrentShape& shape) const override {
    return Recurrence::state_bytes(shape);
  }

  std::unique_ptr<Matrix> load_matrix(const MatrixSource& source, bool /*repack*/) override {
    return products_.load_matrix(source);
  }

  std::unique_ptr<Stack> load_stack(std::span<const MatrixSource> sources,
                                    bool /*repack*/) override {
    return products_.load_stack(sources);
  }

  std::unique_ptr<Embedding> load_embedding(const MatrixSource& source, bool /*repack*/) override {
    return products_.load_embedding(source);
  }

  std::unique_ptr<Buffer> load_floats(std::span<const float> values) override {
    auto buffer = std::make_unique<GpuBuffer>(device_->allocate(values.size_bytes()));
    write(*buffer, values);
    return buffer;
  }

  std::unique_ptr<Buffer> allocate(size_t bytes) override {
    return std::make_unique<GpuBuffer>(device_->allocate_zeroed(bytes));
  }

  void begin_step(const StepInput& input) override {
    abandon_step();
    device_->rehearse(input.is_rehearsal);
    await_side(side());
    sampler_.clear(side());
    sample_.reset();
    if (upload_.make_room(input)) graphs_.clear();
    if (sampler_.make_room(input.output_rows.size())) graphs_.clear();
    step_ = {input, upload_.pack(input, side())};

    if (input.graph == 0 || !replays_graphs()) {
      mode_ = Mode::Eager;
      upload_.send_all_but_samples();
    } else if (graphs_.contains(input.graph)) {
      mode_ = Mode::Replaying;
    } else {
      device_->begin_graph();
      mode_ = Mode::Recording;
    }
  }

  void run(const op::Embed& op) override {
    queue([&] { products_.run(step_, sampler_.chosen(), op); });
  }
  void run(const op::RotaryTable& op) override {
    queue([&] { attention_.run(step_, op); });
  }
  void run(const op::Project& op) override {
    queue([&] { products_.run(op); });
  }
  void run(const op::GatedProject& op) override {
    queue([&] { products_.run(op); });
  }
  void run(const op::MixExperts& op) override {
    queue([&] { products_.run(op); });
  }
  void run(const op::Add& op) override {
    queue([&] { add_rows(*device_, op); });
  }
  void run(const op::RotateAndStore& op) override {
    queue([&] { attention_.run(step_, op); });
  }
  void run(const op::Attend& op) override {
    queue([&] { attention_.run(step_, op); });
  }
  void run(const op::Recur& op) override {
    queue([&] { recurrence_.run(step_.view, op); });
  }
  void run(const op::KeepOutputRows& op) override {
    queue([&] { keep_output_rows(*device_, step_.view, op); });
  }

  void run(const op::Sample& op) override {
    sample_ = op;
    queue([&] {
      if (mode_ == Mode::Eager) {
        sampler_.prepare(op, side(), upload_.samples());
        upload_.send_samples();
      }
      sampler_.run(op, upload_.samples_on_device());
    });
  }

  StepTicket end_step() override {
    WEFT_ASSERT(mode_ != Mode::Idle);
    if (mode_ == Mode::Recording) {
      mode_ = Mode::Replaying;
      graphs_.emplace(step_.input.graph, Graph{device_->end_graph(), counts()});
    }
    if (mode_ == Mode::Replaying) replay();
    device_->signal(ends_[side()].event);
    ends_[side()].is_pending = true;
    mode_ = Mode::Idle;
    return StepTicket{steps_++};
  }

  std::span<const Token> wait(StepTicket ticket) override {
    const auto step = static_cast<uint64_t>(ticket);
    WEFT_ASSERT(step + 1 == steps_ || step + 2 == steps_);
    const int own_side = static_cast<int>(step % 2);
    await_side(own_side);
    return sampler_.collect(own_side);
  }

  void read(const Buffer& buffer, std::span<float> values) override {
    download(std::as_writable_bytes(values), bytes_of(&buffer));
  }

  void write(Buffer& buffer, std::span<const float> values) override {
    device_for_copies().upload(bytes_of(&buffer), values.data(), values.size_bytes());
  }

  void copy_page(Buffer& pool, PageId from, PageId to, size_t bytes) override {
    std::byte* pages = bytes_of(&pool);
    device_for_copies().copy(pages + byte_offset(to), pages + byte_offset(from), bytes);
  }

  void read_page(const Buffer& pool, PageId page, std::span<std::byte> bytes) override {
    download(bytes, bytes_of(&pool) + byte_offset(page));
  }

  void write_page(Buffer& pool, PageId page, std::span<const std::byte> bytes) override {
    device_for_copies().upload(bytes_of(&pool) + byte_offset(page), bytes.data(), bytes.size());
  }

 private:
  enum class Mode { Idle, Eager, Recording, Replaying };

  using Counts = std::array<int, 3>;

  struct Graph {
    Handle handle;
    Counts counts;
  };

  struct StepEnd {
    Handle event;
    bool is_pending = false;
  };

  // Of the double buffers: the one for the step being queued.
  int side() const { return static_cast<int>(steps_ % 2); }

  Counts counts() const { return {step_.view.rows, step_.view.sequence_count, step_.view.outputs}; }

  template <class Launch>
  void queue(const Launch& launch) {
    if (mode_ == Mode::Replaying) return;
    WEFT_ASSERT(mode_ != Mode::Idle);
    launch();
  }

  // A graph holds only launches. The data goes ahead of it, since its length varies.
  void replay() {
    const Graph& graph = graphs_.at(step_.input.graph);
    WEFT_ASSERT(graph.counts == counts());
    if (sample_) sampler_.prepare(*sample_, side(), upload_.samples());
    upload_.send_all();
    device_->replay(graph.handle);
  }

  void await_side(int index) {
    if (ends_[index].is_pending) device_->wait(ends_[index].event);
    ends_[index].is_pending = false;
  }

  // Clears up after a step that an exception cut short, wherever it was thrown.
  void abandon_step() {
    const Mode mode = std::exchange(mode_, Mode::Idle);
    if (mode == Mode::Idle) return;
    try {
      if (mode == Mode::Recording) device_->end_graph();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a spoilt recording ends all the same.
    }
    device_->finish();  // Its upload may still be reading pinned memory.
  }

  // No step with a graph key has copies in it, so one that is still open was cut short.
  Device& device_for_copies() {
    if (mode_ != Mode::Eager) abandon_step();
    return *device_;
  }

  void download(std::span<std::byte> to, const std::byte* from) {
    device_for_copies().download(to.data(), from, to.size());
    device_->finish();
  }

  std::shared_ptr<Device> device_;
  bool float32_;
  bool int8_cache_;
  Products products_;
  Attention attention_;
  Recurrence recurrence_;
  Sampler sampler_;
  StepUpload upload_;
  std::unordered_map<uint64_t, Graph> graphs_;
  std::array<StepEnd, 2> ends_;

  uint64_t steps_ = 0;  // That have been queued whole.
  Mode mode_ = Mode::Idle;
  Step step_{};
  std::optional<op::Sample> sample_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::shared_ptr<Device> device,
                                      const BackendOptions& options) {
  return std::make_unique<GpuBackend>(std::move(device), options);
}

}  // namespace weft::gpu
