#include "backend/gpu/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "backend/gpu/sampling/kernels.h"
#include "base/arithmetic.h"
#include "base/error.h"

namespace weft::gpu {
namespace {

// Colder than this is greedy: 1 / temperature would overflow.
constexpr float kMinTemperature = 1e-20f;

constexpr size_t kLeastChosen = 16 << 10;
// Pinning memory takes a millisecond, so there is room for small batches from the start.
constexpr size_t kLeastPinnedBytes = 256 << 10;

bool changes_logits(const SampleRow& row) {
  return row.forced < 0 && (!row.edits.empty() || !row.allowed.empty());
}

// All but the pointers.
SampleView settings_of(const SampleRow& row, int vocabulary) {
  const bool is_greedy = row.temperature < kMinTemperature || row.top_k == 1;
  WEFT_ASSERT(row.forced < vocabulary && row.logprobs <= kMaxLikeliest);
  return {.temperature = is_greedy ? 0 : row.temperature,
          .top_k = row.top_k > 0 && row.top_k < vocabulary ? row.top_k : 0,
          .top_p = row.top_p,
          .min_p = row.min_p,
          .draw = static_cast<uint32_t>(uniform_draw(row.seed, row.position) * 0x1p32),
          .forced = row.forced,
          .logprobs = std::min(row.logprobs, vocabulary)};
}

// Hands out consecutive parts of some memory, for types that are aligned to 4 bytes.
struct Cursor {
  std::byte* next;

  template <class T>
  T* take(size_t count) {
    static_assert(alignof(T) == 4);
    return reinterpret_cast<T*>(std::exchange(next, next + sizeof(T) * count));
  }
};

}  // namespace

Sampler::Sampler(Device& device)
    : device_(device),
      sides_{Side(device), Side(device)},
      changes_(device, GrowingMemory::Place::OnDevice),
      stretches_(device) {}

bool Sampler::make_room(size_t outputs) {
  const size_t capacity = std::bit_ceil(std::max(outputs, kLeastChosen));
  if (capacity <= chosen_capacity_) return false;
  Memory larger = device_.allocate_zeroed(sizeof(int) * capacity);
  if (chosen_) device_.copy(larger.get(), chosen_.get(), sizeof(int) * chosen_capacity_);
  device_.finish();
  chosen_ = std::move(larger);
  chosen_capacity_ = capacity;
  return true;
}

void Sampler::prepare(const op::Sample& op, int side, std::span<SampleView> views) {
  WEFT_ASSERT(op.rows.size() <= views.size());
  size_t change_bytes = 0;
  size_t edited_bytes = 0;
  size_t result_bytes = 0;
  for (const SampleRow& row : op.rows) {
    result_bytes += sizeof(Choice) + sizeof(RankedToken) * std::max(row.logprobs, 0);
    if (!changes_logits(row)) continue;
    change_bytes += sizeof(EditView) * row.edits.size() + row.allowed.size_bytes();
    edited_bytes += sizeof(float) * op.vocabulary;
  }
  Side& own = sides_[side];
  own.pinned.ensure(std::max(change_bytes + result_bytes, kLeastPinnedBytes));
  const size_t first_edited = round_up(change_bytes, 256);
  changes_.ensure(first_edited + edited_bytes);

  Cursor on_host{own.pinned.data()};
  Cursor on_device{changes_.data()};
  Cursor results{own.pinned.data() + change_bytes};
  Cursor edited{changes_.data() + first_edited};
  own.views.clear();
  for (const SampleRow& row : op.rows) {
    SampleView& view = own.views.emplace_back(settings_of(row, op.vocabulary));
    view.choice = results.take<Choice>(1);
    view.likeliest = results.take<RankedToken>(std::max(row.logprobs, 0));
    if (!changes_logits(row)) continue;
    view.edited = edited.take<float>(op.vocabulary);
    view.edit_count = static_cast<int>(row.edits.size());
    view.edits = on_device.take<EditView>(row.edits.size());
    for (const LogitEdit& edit : row.edits) {
      *on_host.take<EditView>(1) = {edit.token, edit.repetition, edit.bias};
    }
    if (row.allowed.empty()) continue;
    view.allowed = on_device.take<uint32_t>(row.allowed.size());
    std::ranges::copy(row.allowed, on_host.take<uint32_t>(row.allowed.size()));
  }
  std::ranges::copy(own.views, views.begin());
  if (change_bytes > 0) device_.upload(changes_.data(), own.pinned.data(), change_bytes);
}

void Sampler::run(const op::Sample& op, const SampleView* views) {
  const int stretch_count = ceil_div(op.vocabulary, kStretchLogits);
  const SampleArguments arguments{
      .logits = floats_of(op.logits),
      .samples = views,
      .stretches = stretches_.ensure<Stretch>(op.rows.size() * stretch_count),
      .chosen = reinterpret_cast<int*>(chosen_.get()),
      .rows = static_cast<int>(op.rows.size()),
      .vocabulary = op.vocabulary,
      .stretch_count = stretch_count};
  launch_summarise(device_, arguments);
  launch_choose(device_, arguments);
}

std::span<const Token> Sampler::collect(int side) {
  Side& own = sides_[side];
  if (own.tokens.size() < own.views.size()) own.tokens.resize(own.views.size());
  for (size_t row = 0; row < own.views.size(); ++row) {
    const SampleView& view = own.views[row];
    const Choice& choice = *view.choice;
    Token& token = own.tokens[row];
    token.id = choice.token.id;
    token.logprob = 0;
    token.likeliest.clear();
    if (token.id == kNoToken || view.logprobs < 0) continue;
    const double log_total = std::log(double{choice.total});
    const auto logprob = [&](float logit) {
      return static_cast<float>(logit - choice.largest - log_total);
    };
    token.logprob = logprob(choice.token.logit);
    for (const RankedToken& ranked : std::span(view.likeliest, view.logprobs)) {
      token.likeliest.push_back({ranked.id, logprob(ranked.logit)});
    }
  }
  return std::span(own.tokens).first(own.views.size());
}

}  // namespace weft::gpu
