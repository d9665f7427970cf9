// Answers the prompts on stdin, one line of token ids each, all together and with every shortcut
// on. Writes JSON: each reply's tokens with the likeliest at each, and counts of what the engine
// did.
//   replies_probe MODEL [NAME=VALUE]...
// Beside the names in probe_options.h there are reply, its length, and drafts, the most in a step.

#include <cmath>
#include <iostream>
#include <iterator>
#include <list>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "engine/ngram_drafter.h"
#include "engine/step_loop.h"
#include "tools/engine/probe_options.h"

namespace weft {
namespace {

struct Answer : Sequence {
  Json likeliest = Json::array();
};

// Replies are tosses of a coin between two tokens, whatever the model, so that n-gram drafts are
// both kept and rejected.
std::list<Answer> read_prompts(int reply, int vocabulary) {
  SamplingParams params{.temperature = 1e4f, .logprobs = kMaxLogprobs};
  for (TokenId token = 2; token < vocabulary; ++token) params.logit_bias[token] = -INFINITY;
  std::list<Answer> all;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream ids(line);
    Answer& one = all.emplace_back();
    one.tokens = {std::istream_iterator<TokenId>(ids), {}};
    one.next_output = one.length();
    one.max_length = one.length() + reply;
    one.forks = {{one.length() - 1}};
    params.seed = all.size();
    one.sampling = SamplingState(params, {}, vocabulary, one.tokens);
  }
  return all;
}

bool note_token(Sequence& sequence, const Token& token, int /*row*/) {
  if (token.id == kNoToken) fail("the logits at position {} are not numbers", sequence.length());
  Json& likeliest = static_cast<Answer&>(sequence).likeliest.emplace_back();
  for (const Candidate& one : token.likeliest) likeliest.push_back({one.id, one.logprob});
  return sequence.length() < sequence.max_length;
}

Json probe(const char* model, const ProbeOptions& options) {
  const int drafts = options.number("drafts");
  Config config = options.config(model);
  config.max_batch_size = 4;
  config.graphs = {.batch_sizes = {4}, .enable_padding = true};
  config.scheduler.inter_token_ms = 0;
  config.speculative = {.kind = drafts > 0 ? Speculation::NGram : Speculation::Off,
                        .max_draft_len = std::max(drafts, 1)};
  const ModelSet models(config);
  Runner runner(models.backend(), models.target(), models.plan(config).target);
  NGramDrafter drafter(4);
  // Rows are all but free, so that drafting does not depend on the machine's speed.
  StepLoop loop(config, runner, drafts > 0 ? &drafter : nullptr, StepCost(1, 1e-6));

  std::list<Answer> answers = read_prompts(options.number("reply"), runner.plan().spec.vocabulary);
  // Each joins a step after the one before, whose pages it may then reuse.
  for (auto next = answers.begin();;) {
    if (next != answers.end()) loop.add(*next++);
    const Batch batch = loop.step(note_token);
    if (batch.empty()) break;
    for (Sequence* one : batch) {
      if (one->length() == one->max_length) loop.remove(*one);
    }
  }

  Json result{{"graph_steps", runner.counts().replayed},
              {"padded_rows", runner.counts().padded_rows},
              {"overlapped_steps", runner.counts().overlapped}};
  for (const Answer& one : answers) {
    result["replies"].push_back({{"tokens", one.tokens},
                                 {"likeliest", one.likeliest},
                                 {"cached", one.cached_tokens.value_or(0)},
                                 {"drafted", one.drafted_tokens},
                                 {"accepted", one.accepted_tokens}});
  }
  return result;
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) try {
  if (argc < 2) weft::fail("usage: replies_probe MODEL [NAME=VALUE]... < PROMPTS");
  std::cout << weft::probe(argv[1], {{argv + 2, argv + argc}, {{"reply", "20"}, {"drafts", "3"}}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
