#include "reply_json.h"

#include <nlohmann/json.hpp>

namespace weft::cli {
namespace {

const char* finish_reason_name(FinishReason reason) {
  if (reason == FinishReason::Stop) return "stop";
  return reason == FinishReason::Length ? "length" : "cancelled";
}

}  // namespace

Json reply_to_json(const Output& reply, bool with_logprobs) {
  Json json = {{"text", reply.text},
               {"tokens", Json::array()},
               {"finish_reason", finish_reason_name(reply.finish)},
               {"prompt_tokens", reply.prompt_tokens},
               {"completion_tokens", reply.tokens.size()}};
  for (const Token& token : reply.tokens) {
    json["tokens"].push_back(token.id);
    if (!with_logprobs) continue;
    Json likeliest = Json::array();
    for (const Candidate& candidate : token.likeliest) {
      likeliest.push_back({{"token", candidate.id}, {"logprob", candidate.logprob}});
    }
    json["logprobs"].push_back(
        {{"token", token.id}, {"logprob", token.logprob}, {"top", likeliest}});
  }
  return json;
}

}  // namespace weft::cli
