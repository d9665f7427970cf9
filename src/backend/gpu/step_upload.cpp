#include "backend/gpu/step_upload.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace weft::gpu {
namespace {

// Growth costs every graph, so it starts with room for the tables of 30 GB of a typical cache.
constexpr size_t kLeastStepBytes = 1 << 20;

size_t table_entries(const StepSequence& sequence, int layers) {
  return sequence.pages.size() + sequence.state.size() + sequence.saves.size() * (1 + layers);
}

// Appends to StepView::tables.
class TableWriter {
 public:
  explicit TableWriter(int* tables) : tables_(tables) {}

  SequenceView add(const StepSequence& sequence, int layers) {
    SequenceView view{sequence.first_row, sequence.rows, sequence.first_position};
    view.pages = add(sequence.pages);
    view.state = sequence.state.empty() ? -1 : add(sequence.state);
    view.saves = size_;
    view.save_count = static_cast<int>(sequence.saves.size());
    for (const StateSave& save : sequence.saves) {
      tables_[size_++] = save.rows;
      const int first = add(save.pages.first(std::min<size_t>(layers, save.pages.size())));
      size_ = first + layers;
    }
    return view;
  }

  int size() const { return size_; }

 private:
  int add(std::span<const PageId> pages) {
    const int first = size_;
    if (!pages.empty()) std::memcpy(tables_ + first, pages.data(), pages.size_bytes());
    size_ += static_cast<int>(pages.size());
    return first;
  }

  int* tables_;
  int size_ = 0;
};

}  // namespace

StepUpload::StepUpload(Device& device)
    : device_(device),
      on_device_(device, GrowingMemory::Place::OnDevice),
      pinned_{GrowingMemory(device, GrowingMemory::Place::Pinned),
              GrowingMemory(device, GrowingMemory::Place::Pinned)} {}

bool StepUpload::make_room(const StepInput& input) {
  size_t ints = 3 * input.tokens.size() + input.output_rows.size();
  for (const StepSequence& sequence : input.sequences) {
    ints += table_entries(sequence, input.layers);
  }
  const size_t bytes = sizeof(SampleView) * input.output_rows.size() +
                       sizeof(SequenceView) * input.sequences.size() + sizeof(int) * ints;
  const size_t size = std::bit_ceil(std::max(bytes, kLeastStepBytes));
  if (size <= on_device_.size()) return false;
  // The device's last, so that a failure leaves it where graphs expect it.
  for (GrowingMemory& side : pinned_) side.ensure(size);
  on_device_.ensure(size);
  return true;
}

StepView StepUpload::pack(const StepInput& input, int side) {
  packed_ = pinned_[side].data();
  samples_ = {reinterpret_cast<SampleView*>(packed_), input.output_rows.size()};
  auto* sequences = reinterpret_cast<SequenceView*>(packed_ + samples_.size_bytes());
  auto* tokens = reinterpret_cast<int*>(sequences + input.sequences.size());
  int* positions = std::ranges::copy(input.tokens, tokens).out;
  int* row_sequences = positions + input.tokens.size();
  int* output_rows = row_sequences + input.tokens.size();
  int* tables = std::ranges::copy(input.output_rows, output_rows).out;

  TableWriter writer(tables);
  for (int index = 0; index < std::ssize(input.sequences); ++index) {
    const StepSequence& sequence = input.sequences[index];
    sequences[index] = writer.add(sequence, input.layers);
    int* own_positions = positions + sequence.first_row;
    std::iota(own_positions, own_positions + sequence.rows, sequence.first_position);
    std::fill_n(row_sequences + sequence.first_row, sequence.rows, index);
  }
  packed_bytes_ = reinterpret_cast<std::byte*>(tables + writer.size()) - packed_;

  const auto on_device = [&]<class T>(const T* on_host) {
    const ptrdiff_t offset = reinterpret_cast<const std::byte*>(on_host) - packed_;
    return reinterpret_cast<const T*>(on_device_.data() + offset);
  };
  return {.tokens = on_device(tokens),
          .positions = on_device(positions),
          .row_sequences = on_device(row_sequences),
          .output_rows = on_device(output_rows),
          .sequences = on_device(sequences),
          .tables = on_device(tables),
          .rows = static_cast<int>(input.tokens.size()),
          .outputs = static_cast<int>(input.output_rows.size()),
          .sequence_count = static_cast<int>(input.sequences.size()),
          .layers = input.layers,
          .block_tokens = input.block_tokens};
}

const SampleView* StepUpload::samples_on_device() const {
  return reinterpret_cast<const SampleView*>(on_device_.data());
}

void StepUpload::send(size_t first, size_t end) {
  device_.upload(on_device_.data() + first, packed_ + first, end - first);
}

}  // namespace weft::gpu
