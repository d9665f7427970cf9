#include <cmath>

#include "base/error.h"
#include "engine/model_text.h"
#include "engine/step_loop.h"
#include "terminal.h"

namespace weft::cli {
namespace {

struct Losses {
  int count = 0;
  double sum = 0;
  double sum_of_squares = 0;

  double perplexity() const { return std::exp(sum / count); }
  double standard_error() const {
    const double variance = std::max(0.0, sum_of_squares / count - std::pow(sum / count, 2));
    return perplexity() * std::sqrt(variance / std::max(count - 1, 1));
  }
};

// Scores the second half of a chunk, which has the first half to go on.
void score(StepLoop& loop, std::vector<TokenId> tokens, Losses& losses) {
  const int length = static_cast<int>(tokens.size());
  Sequence sequence{.tokens = std::move(tokens),
                    .next_output = length / 2 + 1,
                    .max_length = length,
                    .sampling = SamplingState({.logprobs = 0}, {}, 0, {})};
  loop.add(sequence);
  do {
    loop.step([&](const Sequence&, const Token& token, int) {
      if (token.id == kNoToken) fail("the model's logits are not numbers; its weights are damaged");
      ++losses.count;
      losses.sum -= token.logprob;
      losses.sum_of_squares += token.logprob * token.logprob;
      return true;
    });
  } while (sequence.pending() > 0);
  loop.remove(sequence);
}

}  // namespace

// As llama-perplexity does it: disjoint chunks, each begun with BOS if the model has one.
void perplexity(Config config, const PerplexityOptions& options) {
  in_range("--context", options.context, 4, kMaxContext);
  in_range("--chunks", options.chunks, 0, kMaxContext);
  std::string text = read_input(options.input);
  if (text.ends_with('\n')) text.pop_back();

  config = without_shortcuts(config);
  config.graphs.enabled = false;  // Nothing is decoded.
  const ModelSet models(config);
  const Checkpoint& checkpoint = models.target().checkpoint;
  const int longest = config.max_seq_len > 0 ? config.max_seq_len : checkpoint.spec().context;
  in_range("--context", options.context, 4, longest);
  if (config.max_seq_len == 0) config.max_seq_len = options.context;
  const Tokenizer tokenizer = load_tokenizer(checkpoint);
  const std::vector<TokenId> tokens =
      tokenizer.encode(text, {.add_special_tokens = true, .parse_control_tokens = false});
  check_tokens(tokens, checkpoint.spec().vocabulary);
  int chunks = static_cast<int>(tokens.size() / options.context);
  if (chunks == 0) {
    fail("the text has {} tokens, and a chunk needs {}; give more text or lower --context",
         tokens.size(), options.context);
  }
  if (options.chunks > 0) chunks = std::min(chunks, options.chunks);

  Runner runner(models.backend(), models.target(), models.plan(config).target);
  StepLoop loop(config, runner, nullptr);
  Losses losses;
  for (int i = 0; i < chunks; ++i) {
    const auto first = tokens.begin() + int64_t{i} * options.context;
    std::vector<TokenId> chunk(first, first + options.context);
    if (tokenizer.adds_bos()) chunk[0] = tokens[0];
    score(loop, std::move(chunk), losses);
    progress_bar().show("scoring", (i + 1.0) / chunks, fmt::format("{:.4f}", losses.perplexity()));
  }
  write_output(options.json
                   ? fmt::format("{{\"perplexity\":{},\"standard_error\":{},\"scored_tokens\":{},"
                                 "\"chunks\":{}}}\n",
                                 losses.perplexity(), losses.standard_error(), losses.count, chunks)
                   : fmt::format("perplexity {:.4f} +/- {:.4f}, over {} tokens in {} chunks\n",
                                 losses.perplexity(), losses.standard_error(), losses.count,
                                 chunks));
}

}  // namespace weft::cli
