#pragma once

#include <map>

#include "support/schedules.h"

// As schedules.h, for what the engine does only on a GPU: graphs, padding, overlap and splitting.
namespace weft::schedules {

struct GpuSchedule {
  Schedule schedule;
  bool padding = false;
  bool overlap = false;
  std::optional<int> gpu_layers;
  std::optional<int> gpu_expert_layers;

  std::string name() const {
    return fmt::format("{}, padding {}, overlap {}, layers {}, experts {}", schedule.name(),
                       padding, overlap, gpu_layers.value_or(-1), gpu_expert_layers.value_or(-1));
  }
};

inline std::vector<GpuSchedule> gpu_schedules() {
  std::vector<GpuSchedule> all;
  for (const auto kind : {Speculation::Off, Speculation::NGram, Speculation::DraftModel}) {
    for (const bool preempt : {false, true}) {
      all.push_back({{2, true, kind, preempt, 96}, true, true});
      all.push_back({{preempt ? 0 : 1, preempt, kind, preempt, 19}, false, true});
    }
    all.push_back({{2, true, kind, false, 512}, true, false});
  }
  const Schedule busy{2, true, Speculation::NGram, true, 96};
  for (const int layers : {0, 1}) all.push_back({busy, true, true, layers});
  all.push_back({busy, true, true, std::nullopt, 0});
  all.push_back({busy, true, true, std::nullopt, 1});
  return all;
}

// Requests that stop, are cancelled, pause each other, and go on from where others ended.
class Crowd {
 public:
  explicit Crowd(Harness& harness) : harness_(harness) {}

  // Replies are drawn from three tokens. Seeds from kPenalised on have penalties.
  Recorded& make(const std::vector<TokenId>& prompt, int seed, int reply) {
    Recorded& one = all_.emplace_back();
    one.tokens = prompt;
    one.next_output = one.length();
    one.max_length = one.length() + reply;
    one.forks = {{one.length() - 50}, {one.length() - 1}};
    one.sampling = SamplingState(
        {.temperature = seed == kRepeating ? 0.0f : 1.0f,
         .frequency_penalty = seed >= kPenalised ? 0.4f : 0.0f,
         .logit_bias = {{0, seed == kRepeating ? 90.0f : 30.0f}, {1, 30.0f}, {2, 30.0f}},
         .seed = seed},
        {}, harness_.vocabulary(), prompt);
    origins_.push_back({prompt, seed, reply});
    return one;
  }

  void run(int length) {
    std::vector<TokenId> prompt = requests(length, harness_.vocabulary()).front().tokens;
    Recorded& leader = add(make(prompt, 0, kReply));
    Recorded& follower = make(prompt, 1, 25);
    follower.leader = &leader;
    add(follower);
    prompt[length - 50] = 6;
    Recorded& stopping = add(make(prompt, 2, kReply));
    stopping.stops_at = length + 9;
    run_until(leader, length + 12);

    Recorded& urgent = make(prompt, kPenalised, 6);
    urgent.priority = 1;
    add(urgent);
    Recorded& cancelled = add(make(prompt, 3, kReply));
    run_until(cancelled, length + 7);
    harness_.loop().remove(cancelled);
    run_until(stopping, stopping.stops_at);
    for (const Recorded* ended : {&stopping, &cancelled}) {
      // One parts from it at its last token, and one after that.
      prompt = ended->tokens;
      prompt.push_back(4);
      add(make(prompt, 4, 5));
      prompt.end()[-2] = 5;
      add(make(prompt, 5, 5));
    }
    while (harness_.step()) continue;

    // The engine falls idle while a step is running. Then drafts pay, and one more cuts in.
    Recorded& last = add(make(prompt, 6, 10));
    last.stops_at = last.length() + 3;
    while (harness_.step()) continue;
    add(make(prompt, kRepeating, 30));
    run_until(add(make(prompt, 7, 30)), static_cast<int>(prompt.size()) + 2);
    Recorded& late = make(prompt, 8, 3);
    late.priority = 1;
    add(late);
    while (harness_.step()) continue;
  }

  struct Origin {
    std::vector<TokenId> prompt;
    int seed = 0;
    int reply = 0;

    auto operator<=>(const Origin&) const = default;
  };

  const std::list<Recorded>& all() const { return all_; }
  const std::vector<Origin>& origins() const { return origins_; }

 private:
  static constexpr int kRepeating = 99;
  static constexpr int kPenalised = 100;

  Recorded& add(Recorded& one) {
    harness_.loop().add(one);
    return one;
  }

  void run_until(const Recorded& one, int length) {
    while (one.length() < length) WEFT_ASSERT(harness_.step());
  }

  Harness& harness_;
  std::list<Recorded> all_;
  std::vector<Origin> origins_;
};

// One line for each difference from the CPU, and for each shortcut that was not taken as set.
inline std::vector<std::string> compare_on_pretend_gpu(Config base, int length) {
  base.backend = "cpu";
  Harness plain(base, {}, length);
  std::map<Crowd::Origin, std::vector<float>> known;
  const auto alone = [&](const Crowd::Origin& origin) -> const std::vector<float>& {
    std::vector<float>& logits = known[origin];
    if (!logits.empty()) return logits;
    Crowd crowd(plain);
    Recorded& one = crowd.make(origin.prompt, origin.seed, origin.reply);
    plain.loop().add(one);
    while (plain.step()) continue;
    return logits = one.logits;
  };

  std::vector<std::string> faults;
  for (const GpuSchedule& setting : gpu_schedules()) {
    const auto check = [&](bool holds, const std::string& fault) {
      if (!holds) faults.push_back(setting.name() + ": " + fault);
    };
    Config config = base;
    config.graphs = {.batch_sizes = setting.padding ? std::vector{2, 4} : std::vector{1, 2, 3},
                     .enable_padding = setting.padding};
    config.scheduler.disable_overlap = !setting.overlap;
    config.gpu_layers = setting.gpu_layers;
    config.gpu_expert_layers = setting.gpu_expert_layers;
    Harness harness(config, setting.schedule, length,
                    std::make_unique<PretendGpu>(backend_options(config)));
    const int recorded = harness.gpu().graphs();
    Crowd crowd(harness);
    crowd.run(length);

    int accepted = 0;
    auto origin = crowd.origins().begin();
    for (const Recorded& one : crowd.all()) {
      std::vector<float> expected = alone(*origin);
      const int reply = one.length() - static_cast<int>(origin->prompt.size());
      expected.resize(size_t{1} * reply * harness.vocabulary());
      check(reply > 0 && same_bits(one.logits, expected),
            fmt::format("logits differ for seed {}", origin->seed));
      check(one.accepted_tokens <= one.drafted_tokens, "a filler counted as a draft that stood");
      accepted += one.accepted_tokens;
      ++origin;
    }

    const Speculation kind = setting.schedule.speculation;
    const StepCounts& counts = harness.runner().counts();
    const bool is_whole = !harness.runner().plan().placement.is_split;
    check(harness.holds_nothing(), "pages are still pinned");
    check(harness.gpu().graphs() == recorded, "a graph was recorded after start-up");
    check((harness.gpu().replays() > 0) == is_whole, "graphs were not as set");
    check(kind == Speculation::DraftModel || counts.replayed == harness.gpu().replays(),
          "replays were miscounted");
    check((counts.padded_rows > 0) == (is_whole && (setting.padding || kind != Speculation::Off)),
          "padding was not as set");
    const bool fills_up = is_whole && kind != Speculation::Off;
    check(!fills_up || counts.replayed > 3 * counts.eager[static_cast<int>(EagerReason::Drafts)],
          "ragged drafts were seldom filled up");
    check((counts.overlapped > 0) == (is_whole && setting.overlap), "overlap was not as set");
    check((harness.gpu().transfers() == 0) == is_whole, "the split was not as set");
    check((accepted > 0) == (kind != Speculation::Off), "drafts were not as set");
    check((harness.loop().scheduler().preemptions() > 0) || !setting.schedule.preempt,
          "nothing was paused");
  }
  return faults;
}

}  // namespace weft::schedules
