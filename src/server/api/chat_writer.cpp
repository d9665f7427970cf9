#include "server/api/chat_writer.h"

#include "server/api/choice_writer.h"

namespace weft {
namespace {

// Parts by kind, as a message or a delta has them.
struct SortedParts {
  struct Call {
    std::string_view name;  // Empty if the call began in an earlier update.
    std::string arguments;
  };

  explicit SortedParts(std::span<const ReplyPart> parts) {
    for (const ReplyPart& part : parts) {
      switch (part.kind) {
        case ReplyPart::Kind::Content: content += part.text; break;
        case ReplyPart::Kind::Reasoning: reasoning += part.text; break;
        case ReplyPart::Kind::Call: calls.push_back({.name = part.text}); break;
        case ReplyPart::Kind::Arguments:
          if (calls.empty()) calls.emplace_back();
          calls.back().arguments += part.text;
      }
    }
  }

  std::string content;
  std::string reasoning;
  std::vector<Call> calls;
};

class ChatWriter final : public ChoiceWriter {
 public:
  ChatWriter(ChoiceOptions options, bool shows_reasoning)
      : ChoiceWriter({"chatcmpl-", "chat.completion", "chat.completion.chunk"}, options),
        shows_reasoning_(shows_reasoning) {}

  // Clients make their choices in the order in which they first see them.
  std::string begin() override {
    calls_begun_.resize(choices());
    JsonWriter json;
    for (int index = 0; index < choices(); ++index) {
      open_chunk(json, index);
      json.object("delta").add("role", "assistant").add("content", "").end();
      close_chunk(json.add("logprobs", nullptr).add("finish_reason", nullptr));
    }
    return json.take();
  }

  std::string update(const ReplyUpdate& update) override {
    count(update);
    JsonWriter json;
    if (!update.parts.empty() || (options().logprobs && !update.tokens.empty())) {
      open_chunk(json, update.index);
      write_delta(json, SortedParts(update.parts), calls_begun_[update.index]);
      write_logprobs(json, update);
      close_chunk(json.add("finish_reason", nullptr));
    }
    // As from OpenAI, the end has a chunk of its own: some clients read no further in that one.
    if (update.finish != FinishReason::None) {
      open_chunk(json, update.index);
      json.object("delta").end().add("logprobs", nullptr);
      json.add("finish_reason", finish_reason(update.finish, calls_begun_[update.index] > 0));
      close_chunk(json);
    }
    return json.take();
  }

 private:
  void write_choice(JsonWriter& json, const ReplyUpdate& reply) override {
    const SortedParts parts(reply.parts);
    json.object("message").add("role", "assistant");
    if (parts.content.empty() && !parts.calls.empty()) {
      json.add("content", nullptr);
    } else {
      json.add("content", parts.content);
    }
    write_reasoning(json, parts);
    if (!parts.calls.empty()) {
      json.list("tool_calls");
      for (const SortedParts::Call& call : parts.calls) write_call(json.object(), call);
      json.end();
    }
    json.add("refusal", nullptr).end();
    write_logprobs(json, reply);
    json.add("finish_reason", finish_reason(reply.finish, !parts.calls.empty()));
  }

  void write_delta(JsonWriter& json, const SortedParts& parts, int& calls_begun) const {
    json.object("delta");
    write_reasoning(json, parts);
    if (!parts.content.empty()) json.add("content", parts.content);
    if (!parts.calls.empty()) {
      json.list("tool_calls");
      for (const SortedParts::Call& call : parts.calls) {
        if (!call.name.empty()) ++calls_begun;
        write_call(json.object().add("index", calls_begun - 1), call);
      }
      json.end();
    }
    json.end();
  }

  // Clients of vLLM read the one name, and those of llama-server the other.
  void write_reasoning(JsonWriter& json, const SortedParts& parts) const {
    if (parts.reasoning.empty() || !shows_reasoning_) return;
    json.add("reasoning_content", parts.reasoning).add("reasoning", parts.reasoning);
  }

  // Fills the call's open object, and closes it.
  static void write_call(JsonWriter& json, const SortedParts::Call& call) {
    if (!call.name.empty()) json.add("id", random_id("call_")).add("type", "function");
    json.object("function");
    if (!call.name.empty()) json.add("name", call.name);
    json.add("arguments", call.arguments).end().end();
  }

  void write_logprobs(JsonWriter& json, const ReplyUpdate& update) const {
    if (options().logprobs) {
      write_token_logprobs(json.object("logprobs").list("content"), *context().tokenizer,
                           update.tokens);
      json.end().add("refusal", nullptr).end();
    } else {
      json.add("logprobs", nullptr);
    }
  }

  bool shows_reasoning_;
  std::vector<int> calls_begun_;  // By choice.
};

}  // namespace

std::unique_ptr<ReplyWriter> make_chat_writer(ChoiceOptions options, bool shows_reasoning) {
  return std::make_unique<ChatWriter>(options, shows_reasoning);
}

}  // namespace weft
