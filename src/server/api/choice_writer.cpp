#include "server/api/choice_writer.h"

#include <ctime>

namespace weft {

void ChoiceWriter::open(ReplyContext context) {
  context_ = std::move(context);
  JsonWriter json;
  json.add("id", random_id(names_.id_prefix)).add("created", std::time(nullptr));
  identity_ = json.add("model", context_.model).take();
  for (const std::vector<TokenId>& prompt : context_.prompts) {
    usage_.insert(usage_.end(), options_.n, {.prompt = std::ssize(prompt)});
  }
}

std::string ChoiceWriter::whole(std::span<const ReplyUpdate> replies) {
  JsonWriter json;
  json.object().splice(identity_).add("object", names_.whole_object).list("choices");
  for (const ReplyUpdate& reply : replies) {
    count(reply);
    write_choice(json.object().add("index", reply.index), reply);
    json.end();
  }
  write_usage(json.end());
  return json.take();
}

std::string ChoiceWriter::end() {
  JsonWriter json;
  if (options_.final_usage) {
    json.event().splice(identity_).add("object", names_.chunk_object).list("choices").end();
    write_usage(json);
    json.end_event();
  }
  return json.take() + "data: [DONE]\n\n";
}

std::string ChoiceWriter::fail(const ApiError& error) {
  return "data: " + openai_error(error) + "\n\ndata: [DONE]\n\n";
}

void ChoiceWriter::open_chunk(JsonWriter& json, int index) const {
  json.event().splice(identity_).add("object", names_.chunk_object);
  json.list("choices").object().add("index", index);
}

void ChoiceWriter::close_chunk(JsonWriter& json) const {
  json.end().end();
  if (options_.running_usage) {
    write_usage(json);
  } else if (options_.final_usage) {
    json.add("usage", nullptr);
  }
  json.end_event();
}

std::optional<std::string_view> ChoiceWriter::finish_reason(FinishReason finish, bool has_calls) {
  if (finish == FinishReason::None) return std::nullopt;
  if (finish == FinishReason::Length) return "length";
  return has_calls ? "tool_calls" : "stop";
}

void ChoiceWriter::write_usage(JsonWriter& json) const {
  ReplyUsage total;
  for (int index = 0; index < choices(); ++index) {
    const ReplyUsage& reply = usage_[index];
    total.generated += reply.generated;
    total.reasoning += reply.reasoning;
    if (index % options_.n != 0) continue;  // A prompt counts once.
    total.prompt += reply.prompt;
    total.cached += reply.cached;
  }
  json.object("usage").add("prompt_tokens", total.prompt).add("completion_tokens", total.generated);
  json.add("total_tokens", total.prompt + total.generated);
  json.object("prompt_tokens_details").add("cached_tokens", total.cached).end();
  json.object("completion_tokens_details").add("reasoning_tokens", total.reasoning).end().end();
}

}  // namespace weft
