// Shows chat formats to tests/reference/test_replies.py. Each line of input is one request in JSON
// that names a template's file, and each line of output is its result or its error:
//
//   {"template"}                                              its format
//   {"template", "messages", "tools", "variables", "ending"}  the prompt, and its reply's start
//   {"template", "tokenizer", "reply", "tools", "start"}      the reply's parts and its end token

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "formats/gguf.h"
#include "support/probe_lines.h"
#include "text/conversation.h"
#include "text/reply/reply_parser.h"
#include "weft/error.h"

namespace weft {
namespace {

const Tokenizer& tokenizer_at(const std::filesystem::path& path) {
  static std::map<std::filesystem::path, Tokenizer> loaded;
  if (!loaded.contains(path)) {
    loaded.emplace(path, is_directory(path) ? Tokenizer::from_folder(path)
                                            : Tokenizer::from_gguf(GgufFile(path)));
  }
  return loaded.at(path);
}

std::shared_ptr<const Json> shared(const Json& json) {
  return json.is_null() ? nullptr : std::make_shared<const Json>(json);
}

Json render(const ChatTemplate& chat_template, const ChatFormat& format, const Json& request) {
  Conversation conversation;
  conversation.messages = shared(request.at("messages"));
  conversation.tools = shared(request.at("tools"));
  conversation.variables = shared(request.at("variables"));
  conversation.ending = request.at("ending");
  const RenderedConversation rendered = render_conversation(chat_template, format, conversation);
  return {{"text", rendered.chat.text.text}, {"start", rendered.start}};
}

Json parse(const ChatFormat& format, const Json& request) {
  const Tokenizer& tokenizer = tokenizer_at(request.at("tokenizer").get<std::string>());
  const std::span<const TokenId> usual = tokenizer.end_tokens();
  const std::vector<TokenId> ends =
      reply_end_tokens(format, tokenizer, {usual.begin(), usual.end()});
  ReplyRules rules;
  rules.format = format;
  rules.start = request.at("start");
  rules.tools = shared(request.at("tools"));
  ReplyParser parser(tokenizer, rules);

  std::vector<ReplyPart> parts;
  Json result;
  for (const TokenId token : tokenizer.encode(request.at("reply").get<std::string>())) {
    if (std::ranges::count(ends, token) > 0) {
      result["end"] = tokenizer.piece(token);
      break;
    }
    parser.push(token, parts);
  }
  parser.finish(parts);
  result["parts"] = Json::array();
  for (const ReplyPart& part : parts) result["parts"].push_back({part.kind, part.text});
  return result;
}

Json answer(const Json& request) try {
  const ChatTemplate chat_template(read_text_file(request.at("template").get<std::string>()),
                                   {{"bos_token", "<|bos|>"}, {"eos_token", "<|eos|>"}});
  const ChatFormat format = detect_chat_format(chat_template);
  if (request.contains("reply")) return parse(format, request);
  if (request.contains("messages")) return render(chat_template, format, request);
  return {{"format", describe(format)}};
} catch (const Error& error) {
  return {{"error", error.what()}};
}

}  // namespace
}  // namespace weft

int main() { return weft::answer_lines(weft::answer); }
