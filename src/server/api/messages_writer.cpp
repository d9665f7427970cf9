#include "server/api/messages_writer.h"

#include "server/api/call_arguments.h"
#include "server/api/reply_fields.h"

namespace weft {
namespace {

class MessagesWriter final : public ReplyWriter {
 public:
  MessagesWriter(std::optional<int> max_tokens, bool shows_reasoning)
      : max_tokens_(max_tokens), shows_reasoning_(shows_reasoning) {}

  void open(ReplyContext context) override {
    model_ = std::move(context.model);
    usage_.prompt = std::ssize(context.prompts.front());
  }

  std::string whole(std::span<const ReplyUpdate> replies) override {
    const std::vector<ReplyPart>& parts = replies.front().parts;
    record(replies.front());
    JsonWriter json;
    write_identity(json.object()).list("content");
    for (auto part = parts.begin(); part != parts.end(); ++part) {
      if (part->kind == Kind::Arguments) continue;
      const bool has_arguments = part + 1 != parts.end() && part[1].kind == Kind::Arguments;
      write_block(json.object(), part->kind, part->text, has_arguments ? part[1].text : "");
      json.end();
    }
    write_stop(json.end());
    write_usage(json);
    return json.take();
  }

  // What the cache holds of the prompt is not known yet, so the usage comes again at the end.
  std::string begin() override {
    JsonWriter json;
    write_identity(json.event("message_start").object("message")).list("content").end();
    write_usage(json.add("stop_reason", nullptr).add("stop_sequence", nullptr));
    return json.end_event().take();
  }

  std::string keep_alive() const override { return JsonWriter().event("ping").end_event().take(); }

  std::string update(const ReplyUpdate& update) override {
    record(update);
    JsonWriter json;
    for (const ReplyPart& part : update.parts) {
      const bool goes_on = part.kind == Kind::Arguments || part.kind == open_block_;
      if (part.kind == Kind::Call || !goes_on) start_block(json, part);
      if (part.kind == Kind::Content) write_delta(json, "text_delta", "text", part.text);
      if (part.kind == Kind::Arguments) {
        write_delta(json, "input_json_delta", "partial_json", part.text);
      } else if (part.kind == Kind::Reasoning && shows_reasoning_) {
        write_delta(json, "thinking_delta", "thinking", part.text);
      } else if (part.kind == Kind::Reasoning) {
        hidden_reasoning_ += part.text;
      }
    }
    return json.take();
  }

  std::string end() override {
    JsonWriter json;
    stop_block(json);
    write_stop(json.event("message_delta").object("delta"));
    write_usage(json.end());
    return json.end_event().event("message_stop").end_event().take();
  }

  std::string fail(const ApiError& error) override {
    return "event: error\ndata: " + anthropic_error(error) + "\n\n";
  }

 private:
  using Kind = ReplyPart::Kind;

  void record(const ReplyUpdate& update) {
    usage_.add(update);
    finish_ = update.finish;
    stop_string_ = update.stop_string;
    has_calls_ |= std::ranges::count(update.parts, Kind::Call, &ReplyPart::kind) > 0;
  }

  JsonWriter& write_identity(JsonWriter& json) const {
    json.add("id", random_id("msg_")).add("type", "message");
    return json.add("role", "assistant").add("model", model_);
  }

  // The text of a call is its tool's name.
  void write_block(JsonWriter& json, Kind kind, std::string_view text,
                   std::string_view arguments) const {
    if (kind == Kind::Content) {
      json.add("type", "text").add("text", text);
    } else if (kind == Kind::Reasoning) {
      json.add("type", "thinking").add("thinking", shows_reasoning_ ? text : "");
      json.add("signature", text.empty() ? "" : signature(shows_reasoning_ ? "" : text));
    } else {
      json.add("type", "tool_use").add("id", random_id("toolu_")).add("name", text);
      json.add("input", RawJson{arguments_as_object(arguments)});
    }
  }

  static std::string signature(std::string_view hidden_reasoning) {
    return std::string(kThinkingSignature).append(hidden_reasoning);
  }

  void start_block(JsonWriter& json, const ReplyPart& part) {
    stop_block(json);
    open_block_ = part.kind;
    json.event("content_block_start").add("index", block_index_).object("content_block");
    write_block(json, part.kind, part.kind == Kind::Call ? part.text : "", "");
    json.end_event();
  }

  void write_delta(JsonWriter& json, std::string_view type, std::string_view key,
                   std::string_view text) const {
    json.event("content_block_delta").add("index", block_index_);
    json.object("delta").add("type", type).add(key, text).end_event();
  }

  void stop_block(JsonWriter& json) {
    if (!open_block_) return;
    if (open_block_ == Kind::Reasoning) {
      write_delta(json, "signature_delta", "signature", signature(hidden_reasoning_));
      hidden_reasoning_.clear();
    }
    json.event("content_block_stop").add("index", block_index_++).end_event();
  }

  std::string_view stop_reason() const {
    if (finish_ == FinishReason::Length) {
      return usage_.generated == max_tokens_ ? "max_tokens" : "model_context_window_exceeded";
    }
    if (stop_string_) return "stop_sequence";
    return has_calls_ ? "tool_use" : "end_turn";
  }

  void write_stop(JsonWriter& json) const {
    json.add("stop_reason", stop_reason()).add("stop_sequence", stop_string_);
  }

  // Here the input does not include what was read from the cache.
  void write_usage(JsonWriter& json) const {
    json.object("usage").add("input_tokens", usage_.prompt - usage_.cached);
    json.add("cache_creation_input_tokens", 0).add("cache_read_input_tokens", usage_.cached);
    json.add("output_tokens", usage_.generated);
    json.object("output_tokens_details").add("thinking_tokens", usage_.reasoning).end().end();
  }

  std::optional<int> max_tokens_;
  bool shows_reasoning_;
  std::string model_;

  ReplyUsage usage_;
  FinishReason finish_ = FinishReason::None;
  std::optional<std::string> stop_string_;
  bool has_calls_ = false;

  std::optional<Kind> open_block_;
  int block_index_ = 0;
  std::string hidden_reasoning_;
};

}  // namespace

std::unique_ptr<ReplyWriter> make_messages_writer(std::optional<int> max_tokens,
                                                  bool shows_reasoning) {
  return std::make_unique<MessagesWriter>(max_tokens, shows_reasoning);
}

}  // namespace weft
