#include "server/api/reply_fields.h"

#include <cmath>
#include <random>

namespace weft {
namespace {

void write_candidate(JsonWriter& json, std::string_view piece, float logprob) {
  json.add("token", piece).add("logprob", finite_logprob(logprob)).list("bytes");
  for (const char byte : piece) json.item(static_cast<unsigned char>(byte));
  json.end();
}

std::mt19937_64 seeded_id_source() {
  std::random_device device;
  std::seed_seq seed{device(), device(), device(), device()};
  return std::mt19937_64(seed);
}

}  // namespace

std::string random_id(std::string_view prefix) {
  constexpr std::string_view kAlphabet =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  thread_local std::mt19937_64 source = seeded_id_source();
  std::string id(prefix);
  for (int i = 0; i < 24; ++i) id += kAlphabet[source() % kAlphabet.size()];
  return id;
}

float finite_logprob(float logprob) { return std::isfinite(logprob) ? logprob : -9999; }

void write_token_logprobs(JsonWriter& json, const Tokenizer& tokenizer,
                          std::span<const Token> tokens) {
  for (const Token& token : tokens) {
    write_candidate(json.object(), tokenizer.piece(token.id), token.logprob);
    json.list("top_logprobs");
    for (const Candidate& candidate : token.likeliest) {
      write_candidate(json.object(), tokenizer.piece(candidate.id), candidate.logprob);
      json.end();
    }
    json.end().end();
  }
}

}  // namespace weft
