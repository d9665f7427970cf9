#include "server/jobs.h"

#include "base/error.h"
#include "grammar/grammar_compiler.h"
#include "server/api/api_error.h"

namespace weft {
namespace {

// Each reply keeps a copy of these, and is checked against the stops at every token.
constexpr size_t kMostStopStrings = 64;
constexpr size_t kMostStopBytes = 1024;
constexpr size_t kMostStopTokens = 256;
constexpr size_t kMostSaltBytes = 1024;

void check_size(const char* field, size_t size, size_t most, const char* unit) {
  if (size <= most) return;
  throw ApiError(400, fmt::format("{} has {} {}, but may have at most {}", field, size, unit, most),
                 field);
}

void check_sizes(const Inference& inference) {
  check_size("stop", inference.sampling.stop.size(), kMostStopStrings, "strings");
  for (const std::string& stop : inference.sampling.stop) {
    check_size("stop", stop.size(), kMostStopBytes, "bytes in one string");
  }
  check_size("stop_token_ids", inference.stop_tokens.size(), kMostStopTokens, "tokens");
  check_size("cache_salt", inference.cache_salt.size(), kMostSaltBytes, "bytes");
}

// Agents know a full context by this code, or by these first words, and then shorten their history.
void check_length(size_t tokens, int context) {
  if (std::cmp_less(tokens, context)) return;
  throw ApiError(400,
                 fmt::format("prompt is too long: {} tokens > {} maximum (the context holds {}, "
                             "and must fit a reply too)",
                             tokens, context - 1, context),
                 "", "context_length_exceeded");
}

std::vector<TokenId> plain_tokens(const Inference::Prompt& prompt, const Tokenizer& tokenizer) {
  const auto* text = std::get_if<Inference::Text>(&prompt);
  if (!text) return std::get<std::vector<TokenId>>(prompt);
  return tokenizer.encode(text->text, {.add_special_tokens = text->add_special_tokens});
}

EncodedPrompt encode(const Inference::Prompt& prompt, const ToolChoice& choice,
                     const ModelText& text) {
  const auto* given = std::get_if<Conversation>(&prompt);
  if (!given) return text.encode_tokens(plain_tokens(prompt, text.tokenizer()));
  Conversation conversation = *given;
  // Tools that may not be called need not be shown. Where they can be, the prefix stays cached.
  if (choice.kind == ToolChoice::Kind::None && text.chat_format().calls == CallSyntax::None) {
    conversation.tools = nullptr;
  }
  return text.encode_conversation(conversation);
}

ReplyRules reply_rules(const Inference& inference, const Conversation* conversation,
                       const ModelText& text) {
  ReplyRules rules;
  rules.stop = inference.sampling.stop;
  rules.show_control_tokens = inference.show_control_tokens;
  if (!conversation) return rules;
  const ToolChoice& choice = inference.shape.tool_choice;
  rules.format = text.chat_format();
  if (choice.kind != ToolChoice::Kind::None) rules.tools = conversation->tools;
  rules.one_call = !choice.parallel || choice.kind == ToolChoice::Kind::Named;
  return rules;
}

void check_may_end_with_grammar(const Inference& inference) {
  if (inference.min_tokens == 0 && !inference.sampling.ignore_eos) return;
  const char* field = inference.min_tokens > 0 ? "min_tokens" : "ignore_eos";
  throw ApiError(400,
                 fmt::format("{} cannot be used with structured output or forced tool calls, whose "
                             "grammar decides where a reply ends",
                             field),
                 field);
}

Job make_job(const Inference& inference, const Inference::Prompt& prompt, const ModelText& text) {
  const auto* conversation = std::get_if<Conversation>(&prompt);
  Job job;
  job.prompt = encode(prompt, inference.shape.tool_choice, text);
  job.sampling = inference.sampling;
  job.rules = reply_rules(inference, conversation, text);
  job.rules.start = job.prompt.start;

  const bool has_grammar = needs_grammar(inference.shape, job.rules);
  if (has_grammar) check_may_end_with_grammar(inference);
  if (!inference.sampling.ignore_eos) {
    // Every grammar ends in a chat's end tokens.
    job.end_tokens = conversation || has_grammar ? text.chat_end_tokens() : text.end_tokens();
  }
  std::ranges::copy(inference.stop_tokens, std::back_inserter(job.end_tokens));
  job.min_tokens = inference.min_tokens;
  job.score_prompt = inference.score_prompt;
  job.n = inference.n;
  job.priority = inference.priority;
  job.cache_salt = inference.cache_salt;
  return job;
}

}  // namespace

std::vector<TokenId> prompt_tokens(const Inference& inference, const ModelText& text) {
  const Inference::Prompt& prompt = inference.prompts.front();
  if (!std::holds_alternative<Conversation>(prompt)) return plain_tokens(prompt, text.tokenizer());
  return encode(prompt, inference.shape.tool_choice, text).tokens;
}

std::vector<Job> make_jobs(const Inference& inference, const EngineCore& engine) {
  check_sizes(inference);
  check_tokens(inference.stop_tokens, engine.plan().target.spec.vocabulary);
  std::vector<Job> jobs;
  for (const Inference::Prompt& prompt : inference.prompts) {
    jobs.push_back(make_job(inference, prompt, engine.text()));
    check_length(jobs.back().prompt.tokens.size(), engine.plan().context);
  }
  return jobs;
}

}  // namespace weft
