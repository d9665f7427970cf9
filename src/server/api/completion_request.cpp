#include "server/api/completion_writer.h"
#include "server/api/sampling_fields.h"

namespace weft {
namespace {

constexpr int kDefaultCompletionTokens = 16;

std::vector<Inference::Prompt> read_completion_prompts(RequestObject& request) {
  const bool add_special_tokens = request.flag("add_special_tokens", true);
  std::vector<Inference::Prompt> prompts;
  const auto read_one = [&](const RequestField& prompt) {
    if (prompt.is_text()) {
      prompts.emplace_back(Inference::Text{prompt.text(), add_special_tokens});
    } else {
      if (!prompt.is_list()) prompt.refuse("text or a list of token ids");
      prompts.emplace_back(read_token_ids(prompt));
    }
  };
  const RequestField field = request.get("prompt");
  if (field.is_list() && field.size() > 0 && (field[0].is_text() || field[0].is_list())) {
    if (field.size() > size_t{kMostReplies}) {
      field.refuse("a list of at most " + std::to_string(kMostReplies) + " prompts");
    }
    field.for_each(read_one);
  } else {
    read_one(field);
  }
  return prompts;
}

}  // namespace

ApiCall read_completion(const Json& body) {
  RequestObject request = request_object(body);
  ApiCall call;
  Inference& inference = call.inference;
  inference = read_common_fields(request, {"max_tokens", "max_completion_tokens", "n_predict"});
  const ChoiceOptions options = read_choice_fields(request, inference);
  inference.prompts = read_completion_prompts(request);
  // A limit of null or -1 is none at all.
  if (!inference.sampling.max_tokens && !request.has("max_tokens") && !request.find("n_predict")) {
    inference.sampling.max_tokens = std::max(kDefaultCompletionTokens, inference.min_tokens);
  }
  const bool echoes = request.flag("echo");
  inference.score_prompt = echoes && options.logprobs;
  request.allow_only("suffix", R"("")", "write the model's own fill-in markers into the prompt");
  ignore_openai_account_fields(request);
  request.finish();

  call.writer = make_completion_writer(options, inference.show_control_tokens,
                                       echoes ? inference.prompts : decltype(inference.prompts)());
  return call;
}

}  // namespace weft
