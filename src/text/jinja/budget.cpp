#include "text/jinja/budget.h"

#include "base/error.h"

namespace weft::jinja {
namespace {

struct Allowance {
  uint64_t base;
  uint64_t per_input_byte;
  uint64_t most;

  uint64_t raise(uint64_t limit, uint64_t amount) const {
    return amount < most - limit ? limit + amount : most;
  }
};

constexpr Allowance kSteps{10'000'000, 32, 1'000'000'000};
constexpr Allowance kMemory{128 << 20, 64, uint64_t{4} << 30};
constexpr Allowance kText{16 << 20, 16, 1 << 30};
constexpr uint64_t kStepsPerMessagePair = 16;

}  // namespace

Budget::Budget() : max_steps_(kSteps.base), max_memory_(kMemory.base), max_text_(kText.base) {
  WEFT_ASSERT(!current_);
  current_ = this;
}

Budget::~Budget() { current_ = nullptr; }

void Budget::allow_for_input(size_t bytes) {
  max_steps_ = kSteps.raise(max_steps_, bytes * kSteps.per_input_byte);
  max_memory_ = kMemory.raise(max_memory_, bytes * kMemory.per_input_byte);
  max_text_ = kText.raise(max_text_, bytes * kText.per_input_byte);
}

void Budget::allow_for_messages(size_t count) {
  max_steps_ = kSteps.raise(max_steps_, count * count * kStepsPerMessagePair);
}

void Budget::check_text_size(size_t bytes) {
  if (current_ && bytes > current_->max_text_)
    fail("text grows past the limit of {} bytes", current_->max_text_);
}

void Budget::Lease::grow(size_t bytes) {
  if (!budget_) return;
  if (bytes > budget_->max_memory_ - budget_->memory_)
    fail("rendering needs more than the limit of {} bytes of memory", budget_->max_memory_);
  budget_->memory_ += bytes;
  bytes_ += bytes;
}

void Budget::fail_steps() const {
  fail("rendering takes more than the limit of {} steps", max_steps_);
}

void Budget::fail_depth() {
  --depth_;  // The Level that is being built will not be destroyed.
  fail("rendering recurses more than {} levels deep", kMaxDepth);
}

}  // namespace weft::jinja
