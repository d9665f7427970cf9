// tokenizer_probe FOLDER_OR_GGUF answers each line of JSON on stdin with one on stdout:
//
//   {"encode": TEXT, "add_special_tokens": BOOL, "parse_control_tokens": BOOL}  ids
//   {"marked": TEXT, "untrusted": [[BEGIN, END]], "marks": [OFFSET]}            [ids, offsets]
//   {"decode": IDS}                                                             text
//   {"stream": IDS}                                                             text, as a reply
//   {"time": TEXT}                                                              seconds to encode
//   {}                                                                          facts

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "formats/gguf.h"
#include "text/reply/reply_parser.h"
#include "text/tokenizer.h"

namespace weft {
namespace {

using Clock = std::chrono::steady_clock;
using nlohmann::json;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

json encode_marked(const Tokenizer& tokenizer, const json& request) {
  MarkedText marked{.text = request.at("marked")};
  for (const json& range : request.at("untrusted"))
    marked.untrusted.push_back({range[0], range[1]});
  const auto marks = request.at("marks").get<std::vector<size_t>>();
  const Tokenizer::Encoding encoding = tokenizer.encode_marked(marked, marks);
  return json::array({encoding.tokens, encoding.mark_offsets});
}

std::string stream(const Tokenizer& tokenizer, const json& tokens) {
  ReplyParser parser(tokenizer, {.start = ReplyStart::Fresh});
  std::vector<ReplyPart> parts;
  for (const TokenId token : tokens) parser.push(token, parts);
  parser.finish(parts);
  return parts.empty() ? "" : parts[0].text;
}

json answer(const Tokenizer& tokenizer, const json& request, double load_seconds) {
  if (request.contains("encode")) {
    return tokenizer.encode(request.at("encode").get<std::string>(),
                            {.add_special_tokens = request.value("add_special_tokens", false),
                             .parse_control_tokens = request.value("parse_control_tokens", true)});
  }
  if (request.contains("marked")) return encode_marked(tokenizer, request);
  if (request.contains("decode")) {
    return tokenizer.decode(request.at("decode").get<std::vector<TokenId>>());
  }
  if (request.contains("stream")) return stream(tokenizer, request.at("stream"));
  if (request.contains("time")) {
    const std::string text = request.at("time");
    const auto start = Clock::now();
    tokenizer.encode(text);
    return seconds_since(start);
  }
  const std::span<const TokenId> ends = tokenizer.end_tokens();
  return {{"size", tokenizer.size()},
          {"bos", tokenizer.bos().value_or(-1)},
          {"eos", tokenizer.eos().value_or(-1)},
          {"adds_bos", tokenizer.adds_bos()},
          {"end_tokens", std::vector(ends.begin(), ends.end())},
          {"load_seconds", load_seconds}};
}

void serve(const std::filesystem::path& path) {
  const auto start = Clock::now();
  const Tokenizer tokenizer =
      is_directory(path) ? Tokenizer::from_folder(path) : Tokenizer::from_gguf(GgufFile(path));
  const double load_seconds = seconds_since(start);
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << answer(tokenizer, json::parse(line), load_seconds) << '\n';
  }
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) try {
  std::ios::sync_with_stdio(false);
  if (argc != 2) throw std::invalid_argument("usage: tokenizer_probe FOLDER_OR_GGUF");
  weft::serve(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
