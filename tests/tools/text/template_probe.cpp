// Renders chat templates for tests/reference/test_templates.py. Each line of input is one request
// in JSON, and each line of output is its result or its error.

#include <nlohmann/json.hpp>
#include <string>

#include "formats/gguf.h"
#include "support/probe_lines.h"
#include "text/chat_template.h"
#include "weft/error.h"

namespace weft {
namespace {

ChatTemplate load(const Json& request) {
  if (request.contains("folder"))
    return ChatTemplate::from_folder(request["folder"].get<std::string>()).value();
  if (request.contains("gguf"))
    return ChatTemplate::from_gguf(GgufFile(request["gguf"].get<std::string>())).value();
  return {request.at("template").get<std::string>(), request.at("special_tokens")};
}

Json answer(const Json& request) {
  const ChatOptions options{.add_generation_prompt = request.at("add_generation_prompt"),
                            .tools = &request.at("tools"),
                            .variables = &request.at("variables"),
                            .now = request.at("now").get<std::time_t>()};
  Json result;
  try {
    const RenderedChat chat = load(request).render(request.at("messages"), options);
    result["text"] = chat.text.text;
    result["untrusted"] = Json::array();
    for (const auto [begin, end] : chat.text.untrusted) result["untrusted"].push_back({begin, end});
    result["message_offsets"] = chat.message_offsets;
    result["generation_prompt_offset"] = chat.generation_prompt_offset;
  } catch (const Error& error) {
    result["error"] = error.what();
  }
  return result;
}

}  // namespace
}  // namespace weft

int main() { return weft::answer_lines(weft::answer); }
