#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::jinja {

// Bounds the time, memory and stack of the renders that this thread runs while it lives. A template
// comes from a model file, so it gets a fixed allowance plus a share in proportion to its input.
// Every value made under a budget must be gone before the budget is.
class Budget {
 public:
  Budget();
  Budget(const Budget&) = delete;
  ~Budget();

  void allow_for_input(size_t bytes);
  // Real templates scan the whole chat once for each message.
  void allow_for_messages(size_t count);
  void restart_steps() { steps_ = 0; }

  // A step is about the work of evaluating one name. Without a budget, everything is free.
  static void spend(uint64_t steps) {
    if (!current_) return;
    current_->steps_ += steps;
    if (current_->steps_ > current_->max_steps_) current_->fail_steps();
  }
  static void spend_on_bytes(size_t bytes) { spend(1 + bytes / 16); }
  static void check_text_size(size_t bytes);

  // Counts memory against the budget for as long as it lives.
  class Lease {
   public:
    Lease() = default;
    Lease(const Lease&) = delete;
    ~Lease() {
      if (budget_) budget_->memory_ -= bytes_;
    }
    void grow(size_t bytes);
    // False for a template's constants, which threads share.
    bool belongs_to_a_render() const { return budget_ != nullptr; }

   private:
    Budget* budget_ = current_;
    size_t bytes_ = 0;
  };

  // One level of recursion.
  class Level {
   public:
    Level() {
      if (current_ && ++current_->depth_ > kMaxDepth) current_->fail_depth();
    }
    Level(const Level&) = delete;
    ~Level() {
      if (current_) --current_->depth_;
    }
  };

 private:
  static constexpr int kMaxDepth = 1000;
  static inline constinit thread_local Budget* current_ = nullptr;

  [[noreturn]] void fail_steps() const;
  [[noreturn]] void fail_depth();

  uint64_t steps_ = 0;
  uint64_t max_steps_;
  size_t memory_ = 0;
  size_t max_memory_;
  size_t max_text_;
  int depth_ = 0;
};

}  // namespace weft::jinja
