#include "server/api/sampling_fields.h"

#include <charconv>
#include <nlohmann/json.hpp>

namespace weft {
namespace {

std::map<TokenId, float> read_token_biases(const RequestField& field) {
  if (!field.is_object()) field.refuse(R"(an object such as {"42": -100})");
  std::map<TokenId, float> biases;
  for (const auto& [key, bias] : field.json().get_ref<const Json::object_t&>()) {
    TokenId token = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), token);
    if (error != std::errc() || end != key.data() + key.size()) {
      RequestField(field.path(), Json(key), "a key in logit_bias").refuse("a token id");
    }
    if (bias.is_null()) continue;
    biases[token] = RequestField(field.path(), bias, "a bias in logit_bias").number();
  }
  return biases;
}

}  // namespace

void read_sampling_fields(RequestObject& request, SamplingParams& sampling) {
  const auto read_number = [&](std::string_view key, auto& setting) {
    if (const auto field = request.find(key)) setting = field->number();
  };
  read_number("temperature", sampling.temperature);
  read_number("top_p", sampling.top_p);
  read_number("min_p", sampling.min_p);
  read_number("repetition_penalty", sampling.repetition_penalty);
  read_number("presence_penalty", sampling.presence_penalty);
  read_number("frequency_penalty", sampling.frequency_penalty);
  if (const auto biases = request.find("logit_bias")) {
    sampling.logit_bias = read_token_biases(*biases);
  }
  if (const auto stop = request.find("stop")) sampling.stop = read_stop_strings(*stop);
  sampling.ignore_eos = request.flag("ignore_eos", sampling.ignore_eos);
}

std::vector<std::string> read_stop_strings(const RequestField& field) {
  if (field.is_text()) return {field.text()};
  if (!field.is_list()) field.refuse("text or a list of texts");
  std::vector<std::string> stops;
  field.for_each("a stop string", [&](const RequestField& stop) { stops.push_back(stop.text()); });
  return stops;
}

std::vector<TokenId> read_token_ids(const RequestField& field) {
  std::vector<TokenId> tokens;
  tokens.reserve(field.size());
  field.for_each("a token id in " + field.path(),
                 [&](const RequestField& token) { tokens.push_back(token.whole<TokenId>()); });
  return tokens;
}

void read_logprob_fields(RequestObject& request, SamplingParams& sampling) {
  const auto logprobs = request.find("logprobs");
  if (logprobs && logprobs->is_flag()) {
    sampling.logprobs = logprobs->flag() ? std::optional(0) : std::nullopt;
  } else if (logprobs) {
    sampling.logprobs = logprobs->whole();
  }
  if (const auto top = request.find("top_logprobs")) sampling.logprobs = top->whole();
}

}  // namespace weft
