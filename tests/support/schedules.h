#pragma once

#include <fmt/core.h>

#include <cstring>
#include <list>
#include <string>
#include <vector>

#include "engine/model_drafter.h"
#include "engine/ngram_drafter.h"
#include "engine/step_loop.h"
#include "support/pretend_gpu.h"
#include "support/random.h"

// Runs the same requests under every mix of the engine's shortcuts, and compares all their logits
// with those of each request run alone and plainly.
namespace weft::schedules {

inline constexpr int kReply = 40;
inline constexpr int kWindow = 45;

struct Schedule {
  int reuse = 0;  // None, whole blocks, or partial.
  bool scratch = false;
  Speculation speculation = Speculation::Off;
  bool preempt = false;
  int chunk = 512;

  std::string name() const {
    return fmt::format("reuse {}, scratch {}, speculation {}, preempt {}, chunk {}", reuse, scratch,
                       static_cast<int>(speculation), preempt, chunk);
  }
};

inline std::vector<Schedule> cross_product() {
  std::vector<Schedule> all;
  for (const int reuse : {0, 1, 2}) {
    for (const bool scratch : {false, true}) {
      for (const auto kind : {Speculation::Off, Speculation::NGram, Speculation::DraftModel}) {
        for (const bool preempt : {false, true}) {
          for (const int chunk : {19, 96, 512})
            all.push_back({reuse, scratch, kind, preempt, chunk});
        }
      }
    }
  }
  return all;
}

struct Recorded : Sequence {
  std::vector<float> logits;
  int stops_at = 0;  // A length at which it ends, unknown to the engine, as at an end token.
};

// A prompt, a second reply to it, a prompt that forks from it, and an urgent repeat of it. Replies
// are drawn from three tokens, with penalties, so that n-gram drafts are both kept and rejected.
inline std::list<Recorded> requests(int length, int vocabulary) {
  Random random(length);
  std::vector<TokenId> prompt(length);
  for (TokenId& token : prompt) token = random.between(0, 5);
  std::list<Recorded> all(4);
  int index = 0;
  for (Recorded& one : all) {
    one.tokens = prompt;
    if (index == 2) one.tokens[length - 50] = 6;
    one.next_output = length;
    one.max_length = length + kReply;
    one.forks = {{length - 50}, {length - 1}};
    one.sampling = SamplingState({.temperature = 1.0f,
                                  .repetition_penalty = 1.1f,
                                  .presence_penalty = 0.3f,
                                  .frequency_penalty = 0.1f,
                                  .logit_bias = {{0, 30.0f}, {1, 30.0f}, {2, 30.0f}},
                                  .seed = index++},
                                 {}, vocabulary, one.tokens);
  }
  return all;
}

// Cuts another's drafts to lengths that differ, which a graph has to fill up.
class RaggedDrafter final : public Drafter {
 public:
  explicit RaggedDrafter(std::unique_ptr<Drafter> whole) : whole_(std::move(whole)) {}

  void propose(std::span<Sequence* const> sequences, DraftBudget budget) override {
    whole_->propose(sequences, budget);
    for (Sequence* one : sequences) {
      one->drafts.resize(std::min<size_t>(one->drafts.size(), ++turn_ % 5));
    }
  }
  bool expects_drafts(std::span<Sequence* const> sequences, DraftBudget budget) override {
    return whole_->expects_drafts(sequences, budget);
  }
  void forget(const Sequence& sequence) override { whole_->forget(sequence); }

 private:
  std::unique_ptr<Drafter> whole_;
  size_t turn_ = 0;
};

class Harness {
 public:
  Harness(const Config& base, const Schedule& schedule, int longest,
          std::unique_ptr<PretendGpu> gpu = {})
      : gpu_(gpu.get()),
        config_(configure(base, schedule, longest)),
        models_(config_, std::move(gpu)),
        plan_(models_.plan(config_)),
        runner_(models_.backend(), models_.target(), plan_.target) {
    // Drafts are all but free here, so there are always as many as allowed.
    if (plan_.draft) {
      // The same model, put out of tune so that it is often but not always right.
      plan_.draft->spec.norm_epsilon += 0.3f;
      draft_runner_.emplace(models_.backend(), *models_.draft(), *plan_.draft);
      drafter_ = std::make_unique<ModelDrafter>(*draft_runner_, vocabulary(), StepCost(1e-6, 1e-6));
    } else if (schedule.speculation == Speculation::NGram) {
      drafter_ = std::make_unique<NGramDrafter>(4);
    }
    if (gpu_ && drafter_) drafter_ = std::make_unique<RaggedDrafter>(std::move(drafter_));
    loop_.emplace(config_, runner_, drafter_.get(), StepCost(1, 1e-6));
  }

  int vocabulary() const { return plan_.target.spec.vocabulary; }
  StepLoop& loop() { return *loop_; }
  const Runner& runner() const { return runner_; }
  const PretendGpu& gpu() const { return *gpu_; }

  // False if there was nothing to do.
  bool step() {
    std::vector<float> logits;
    const auto has_ended = [](const Sequence& one) {
      return one.length() == one.max_length ||
             one.length() == static_cast<const Recorded&>(one).stops_at;
    };
    const Batch batch = loop_->step([&](Sequence& sequence, const Token&, int row) {
      if (logits.empty()) logits = gpu_ ? gpu_->logits() : runner_.read_logits();
      std::vector<float>& own = static_cast<Recorded&>(sequence).logits;
      const auto first = logits.begin() + ptrdiff_t{row} * vocabulary();
      own.insert(own.end(), first, first + vocabulary());
      return !has_ended(sequence);
    });
    for (Sequence* one : batch) {
      if (has_ended(*one)) loop_->remove(*one);
    }
    return !batch.empty();
  }

  bool holds_nothing() {
    const auto idle = [](Runner& runner) {
      const int dummy = runner.plan().graphs.shapes.empty() ? 0 : 1;
      return std::ranges::max(runner.cache().pool().pinned()) == dummy;
    };
    return idle(runner_) && (!draft_runner_ || idle(*draft_runner_));
  }

 private:
  Config configure(Config config, const Schedule& schedule, int longest) const {
    // A real GPU would have written over the logits before they were read.
    if (!gpu_) config.scheduler.disable_overlap = true;
    config.max_seq_len = longest + kReply;
    config.max_num_tokens = schedule.chunk;
    config.max_batch_size = schedule.preempt ? 2 : 4;
    config.kv_cache.max_tokens = schedule.preempt ? 2 * config.max_seq_len : 0;
    config.kv_cache.enable_block_reuse = schedule.reuse > 0;
    config.kv_cache.enable_partial_reuse = schedule.reuse > 1;
    config.kv_cache.enable_swa_scratch_reuse = schedule.scratch;
    config.kv_cache.max_attention_window = {kWindow, kWindow, 1 << 20};
    config.scheduler.inter_token_ms = 0;
    config.speculative = {.kind = schedule.speculation, .max_draft_len = 3};
    if (schedule.speculation == Speculation::DraftModel)
      config.speculative.draft_model = config.model;
    return config;
  }

  const PretendGpu* gpu_;
  Config config_;
  ModelSet models_;
  LoadPlan plan_;
  Runner runner_;
  std::optional<Runner> draft_runner_;
  std::unique_ptr<Drafter> drafter_;
  std::optional<StepLoop> loop_;
};

inline void run_together(Harness& harness, std::list<Recorded>& all) {
  Recorded& first = all.front();
  Recorded& urgent = all.back();
  std::next(all.begin())->leader = &first;
  urgent.priority = 1;
  for (Recorded& one : all) {
    if (&one != &urgent) harness.loop().add(one);
  }
  while (first.length() < first.max_length - kReply / 2) harness.step();
  harness.loop().add(urgent);
  while (harness.step()) continue;
}

inline bool same_bits(const std::vector<float>& left, const std::vector<float>& right) {
  return left.size() == right.size() &&
         std::memcmp(left.data(), right.data(), sizeof(float) * left.size()) == 0;
}

// One line for each difference, and for each shortcut that was on and yet never taken.
inline std::vector<std::string> compare_all(const Config& base, const std::vector<int>& lengths) {
  const int longest = std::ranges::max(lengths);
  std::vector<std::list<Recorded>> expected;
  Harness plain(base, {}, longest);
  for (const int length : lengths) {
    for (Recorded& one : expected.emplace_back(requests(length, plain.vocabulary()))) {
      plain.loop().add(one);
      while (plain.step()) continue;
    }
  }

  std::vector<std::string> faults;
  for (const Schedule& schedule : cross_product()) {
    const auto check = [&](bool holds, const std::string& fault) {
      if (!holds) faults.push_back(schedule.name() + ": " + fault);
    };
    Harness harness(base, schedule, longest);
    int reused = 0;
    int drafted = 0;
    int accepted = 0;
    for (size_t i = 0; i < lengths.size(); ++i) {
      std::list<Recorded> actual = requests(lengths[i], harness.vocabulary());
      run_together(harness, actual);
      auto alone = expected[i].begin();
      for (const Recorded& one : actual) {
        check(std::ssize(one.logits) == kReply * harness.vocabulary() &&
                  one.tokens == alone->tokens && same_bits(one.logits, alone->logits),
              fmt::format("logits differ for a prompt of {}", lengths[i]));
        ++alone;
        drafted += one.drafted_tokens;
        accepted += one.accepted_tokens;
      }
      reused += actual.back().cached_tokens.value_or(0);
    }
    check(harness.holds_nothing(), "pages are still pinned");
    check((reused > 0) == (schedule.reuse > 0), "reuse was not as set");
    check((harness.loop().scheduler().preemptions() > 0) == schedule.preempt,
          "preemption was not as set");
    check((accepted > 0 && accepted < drafted) == (schedule.speculation != Speculation::Off),
          fmt::format("{} of {} drafts stood", accepted, drafted));
  }
  return faults;
}

}  // namespace weft::schedules
