#include "server/api/common_fields.h"

#include "server/api/format_fields.h"
#include "server/api/sampling_fields.h"

namespace weft {
namespace {

// Other servers take -1 for "none" in max_tokens, top_k and seed. To the JSON library, the largest
// seed equals it.
bool is_minus_one(const RequestField& field) { return field.equals("-1") && field.number() < 0; }

void read_length_fields(RequestObject& request, std::initializer_list<std::string_view> keys,
                        Inference& inference) {
  std::optional<RequestField> limit;
  for (const std::string_view key : keys) {
    auto field = request.find(key);
    if (!limit) limit = std::move(field);
  }
  if (limit && !is_minus_one(*limit)) inference.sampling.max_tokens = limit->at_least(0);
  if (const auto least = request.find("min_tokens")) {
    inference.min_tokens = least->at_least(0);
    if (inference.min_tokens > inference.sampling.max_tokens.value_or(inference.min_tokens)) {
      least->refuse("at most " + limit->path());
    }
  }
}

uint64_t read_seed(const RequestField& field) {
  return field.number() < 0 ? static_cast<uint64_t>(field.whole<int64_t>())
                            : field.whole<uint64_t>();
}

// Clients of vLLM, TensorRT-LLM and llama-server often send these at their defaults, and
// vllm-router adds some to each request.
void refuse_foreign_features(RequestObject& request) {
  constexpr std::string_view kNoBeams = "Weft has no beam search";
  constexpr std::string_view kNoSampler = "Weft has no such sampler";
  constexpr std::string_view kUseBias = "use logit_bias, or a regex";
  constexpr std::string_view kOneWay = "Weft has only the default";
  request.allow_only("use_beam_search", "false", kNoBeams);
  request.allow_only("early_stopping", "false", kNoBeams);
  request.allow_only("length_penalty", "1", kNoBeams);
  request.allow_only("typical_p", "1", kNoSampler);
  request.allow_only("mirostat", "0", kNoSampler);
  request.allow_only("top_p_min", "0", kNoSampler);
  request.allow_only("bad_words", "[]", kUseBias);
  request.forbid("allowed_token_ids", kUseBias);
  request.allow_only("include_stop_str_in_output", "false", kOneWay);
  request.allow_only("spaces_between_special_tokens", "true", kOneWay);
  request.allow_only("detokenize", "true", kOneWay);
  request.allow_only("return_token_ids", "false", kOneWay);
  request.allow_only("return_tokens_as_token_ids", "false", kOneWay);
  request.allow_only("no_stop_trim", "false", kOneWay);
  request.allow_only("return_hidden_states", "false", kOneWay);
  request.allow_only("separate_reasoning", "true", kOneWay);
  request.forbid("truncate_prompt_tokens", "Weft never cuts a prompt");
  request.forbid("prompt_logprobs", "use /v1/completions with echo and logprobs");
  request.ignore(
      {"request_id", "cache_prompt", "id_slot", "timings_per_token", "stream_reasoning"});
}

}  // namespace

Inference read_common_fields(RequestObject& request,
                             std::initializer_list<std::string_view> length_keys) {
  Inference inference;
  inference.model = request.text("model");
  inference.stream = request.flag("stream");
  read_length_fields(request, length_keys, inference);

  SamplingParams& sampling = inference.sampling;
  if (const auto penalty = request.find("repeat_penalty")) {
    sampling.repetition_penalty = penalty->number();
  }
  read_sampling_fields(request, sampling);
  if (const auto top_k = request.find("top_k")) {
    sampling.top_k = is_minus_one(*top_k) ? 0 : top_k->at_least(0);
  }
  if (const auto seed = request.find("seed"); seed && !is_minus_one(*seed)) {
    sampling.seed = read_seed(*seed);
  }
  if (const auto stop = request.find("stop_token_ids")) {
    inference.stop_tokens = read_token_ids(*stop);
  }
  inference.show_control_tokens = !request.flag("skip_special_tokens", true);
  if (const auto priority = request.find("priority")) inference.priority = priority->whole();
  inference.cache_salt = request.text("cache_salt");
  read_guided_fields(request, inference.shape);
  refuse_foreign_features(request);
  return inference;
}

void ignore_openai_account_fields(RequestObject& request) {
  request.ignore({"user", "safety_identifier", "service_tier", "store", "metadata",
                  "prompt_cache_key", "promptCacheKey", "prompt_cache_retention"});
}

ChoiceOptions read_choice_fields(RequestObject& request, Inference& inference) {
  if (const auto n = request.find("n")) inference.n = n->at_least(1);
  if (const auto best_of = request.find("best_of")) {
    if (best_of->whole() != 1 && best_of->whole() != inference.n) {
      best_of->decline("Weft does not rank replies; ask for n of them, with logprobs");
    }
  }
  read_logprob_fields(request, inference.sampling);
  // Some clients always send top_logprobs: 0, beside logprobs: false.
  const auto logprobs = request.find("logprobs");
  if ((!logprobs || logprobs->equals("false")) && inference.sampling.logprobs == 0) {
    inference.sampling.logprobs.reset();
  }
  if (const auto format = request.find("response_format")) {
    read_output_format(*format, inference.shape);
  }

  ChoiceOptions options{.n = inference.n, .logprobs = inference.sampling.logprobs.has_value()};
  if (const auto field = request.find("stream_options")) {
    RequestObject stream(*field);
    options.final_usage = stream.flag("include_usage");
    options.running_usage = stream.flag("continuous_usage_stats");
    stream.ignore({"include_obfuscation"});
    stream.finish();
  }
  return options;
}

}  // namespace weft
