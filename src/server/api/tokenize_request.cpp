#include "server/api/api.h"
#include "server/api/chat_request.h"
#include "server/api/common_fields.h"
#include "server/api/sampling_fields.h"

namespace weft {

Inference read_tokenize(const Json& body) {
  RequestObject request = request_object(body);
  Inference inference;
  inference.model = request.text("model");
  if (request.find("messages")) {
    request.forbid("prompt", "the request has messages too; give one of them");
    inference.prompts.emplace_back(to_conversation(read_chat_draft(request)));
  } else {
    Inference::Text prompt{request.get("prompt").text()};
    prompt.add_special_tokens = request.flag("add_special_tokens", true);
    inference.prompts.emplace_back(std::move(prompt));
  }
  request.allow_only("return_token_strs", "false", "ask /detokenize for a token's text");
  request.finish();
  return inference;
}

std::vector<TokenId> read_detokenize(const Json& body) {
  RequestObject request = request_object(body);
  std::vector<TokenId> tokens = read_token_ids(request.get("tokens"));
  request.ignore({"model"});
  request.finish();
  return tokens;
}

}  // namespace weft
