#include "server/api/responses_writer.h"

#include <ctime>

#include "server/api/call_arguments.h"
#include "server/api/reply_fields.h"

namespace weft {
namespace {

// One entry of a response's output.
struct OutputItem {
  enum class Kind { Message, Reasoning, FunctionCall, CustomCall };

  Kind kind = Kind::Message;
  std::string id;
  std::string text;      // Or a call's arguments.
  std::string logprobs;  // A message's, as the items of a list.
  std::string call_id;
  DeclaredTool tool;
  std::string_view status = "in_progress";

  bool is_call() const { return kind == Kind::FunctionCall || kind == Kind::CustomCall; }
};

// A message, and reasoning, have one part of content.
void write_item_part(JsonWriter& json, const OutputItem& item) {
  if (item.kind == OutputItem::Kind::Reasoning) {
    json.add("type", "reasoning_text").add("text", item.text);
  } else {
    json.add("type", "output_text").add("text", item.text).list("annotations").end();
    json.list("logprobs").splice(item.logprobs).end();
  }
}

void write_output_item(JsonWriter& json, const OutputItem& item) {
  using enum OutputItem::Kind;
  json.add("id", item.id).add("status", item.status);
  switch (item.kind) {
    case Message: json.add("type", "message").add("role", "assistant"); break;
    case Reasoning: json.add("type", "reasoning").list("summary").end(); break;
    case FunctionCall: json.add("type", "function_call").add("arguments", item.text); break;
    case CustomCall: json.add("type", "custom_tool_call").add("input", item.text); break;
  }
  if (item.is_call()) {
    json.add("call_id", item.call_id).add("name", item.tool.name);
    if (!item.tool.space.empty()) json.add("namespace", item.tool.space);
    return;
  }
  json.list("content");
  if (!item.text.empty()) {
    write_item_part(json.object(), item);
    json.end();
  }
  json.end();
}

class ResponsesWriter final : public ReplyWriter {
 public:
  explicit ResponsesWriter(ResponseOptions options) : options_(std::move(options)) {}

  void open(ReplyContext context) override {
    tokenizer_ = context.tokenizer;
    usage_.prompt = std::ssize(context.prompts.front());
    JsonWriter json;
    json.add("id", random_id("resp_")).add("object", "response");
    identity_ = json.add("created_at", std::time(nullptr)).add("model", context.model).take();
  }

  // A response is what its stream would have built.
  std::string whole(std::span<const ReplyUpdate> replies) override {
    update(replies.front());
    JsonWriter json;
    write_response(json.object(), final_status());
    return json.take();
  }

  std::string begin() override {
    write_snapshot("response.created", "in_progress");
    write_snapshot("response.in_progress", "in_progress");
    return events_.take();
  }

  std::string keep_alive() const override { return std::string(kKeepAliveComment); }

  std::string update(const ReplyUpdate& update) override {
    usage_.add(update);
    if (options_.logprobs) write_token_logprobs(unsent_logprobs_, *tokenizer_, update.tokens);
    for (const ReplyPart& part : update.parts) add(part);
    if (update.finish != FinishReason::None) {
      is_cut_short_ = update.finish == FinishReason::Length;
      close_item(final_status());
    }
    return events_.take();
  }

  std::string end() override {
    write_snapshot(is_cut_short_ ? "response.incomplete" : "response.completed", final_status());
    return events_.take();
  }

  std::string fail(const ApiError& error) override {
    write_response(event("response.failed").object("response"), "failed", &error);
    return events_.end_event().take();
  }

 private:
  using Kind = OutputItem::Kind;

  std::string_view final_status() const { return is_cut_short_ ? "incomplete" : "completed"; }

  JsonWriter& event(std::string_view name) {
    return events_.event(name).add("sequence_number", events_sent_++);
  }

  JsonWriter& item_event(std::string_view name) {
    event(name).add("output_index", items_.size() - 1).add("item_id", items_.back().id);
    return items_.back().is_call() ? events_ : events_.add("content_index", 0);
  }

  void add(const ReplyPart& part) {
    if (part.kind == ReplyPart::Kind::Call) return open_call(part.text);
    if (part.kind != ReplyPart::Kind::Arguments) {
      const bool is_message = part.kind == ReplyPart::Kind::Content;
      const Kind kind = is_message ? Kind::Message : Kind::Reasoning;
      if (items_.empty() || items_.back().kind != kind) {
        open_item({.kind = kind, .id = random_id(is_message ? "msg_" : "rs_")});
      }
    }
    OutputItem& item = items_.back();
    item.text += part.text;
    switch (item.kind) {
      case Kind::Message:
        item_event("response.output_text.delta").list("logprobs").splice(take_logprobs()).end();
        break;
      case Kind::Reasoning: item_event("response.reasoning_text.delta"); break;
      case Kind::FunctionCall: item_event("response.function_call_arguments.delta"); break;
      case Kind::CustomCall: return;  // Its text is known only when its JSON is whole.
    }
    events_.add("delta", part.text).end_event();
  }

  // Adds those that are new to the open message, and returns them.
  std::string take_logprobs() {
    std::string added = unsent_logprobs_.take();
    std::string& all = items_.back().logprobs;
    if (!all.empty() && !added.empty()) all += ',';
    all += added;
    return added;
  }

  void open_call(const std::string& name) {
    OutputItem call;
    const auto declared = options_.tools.find(name);
    call.tool = declared == options_.tools.end() ? DeclaredTool{.name = name} : declared->second;
    call.kind = call.tool.takes_free_text ? Kind::CustomCall : Kind::FunctionCall;
    call.id = random_id(call.tool.takes_free_text ? "ctc_" : "fc_");
    call.call_id = random_id("call_");
    open_item(std::move(call));
  }

  void open_item(OutputItem item) {
    close_item("completed");
    items_.push_back(std::move(item));
    write_whole_item("response.output_item.added");
    if (!items_.back().is_call()) write_whole_part("response.content_part.added");
  }

  void close_item(std::string_view status) {
    if (items_.empty()) return;
    OutputItem& item = items_.back();
    item.status = status;
    switch (item.kind) {
      case Kind::Message:
        take_logprobs();
        item_event("response.output_text.done").add("text", item.text);
        events_.list("logprobs").splice(item.logprobs);
        break;
      case Kind::Reasoning:
        item_event("response.reasoning_text.done").add("text", item.text);
        break;
      case Kind::FunctionCall:
        item_event("response.function_call_arguments.done").add("name", item.tool.name);
        events_.add("arguments", item.text);
        break;
      case Kind::CustomCall:
        item.text = arguments_to_free_text(item.text);
        item_event("response.custom_tool_call_input.delta").add("delta", item.text).end_event();
        item_event("response.custom_tool_call_input.done").add("input", item.text);
        break;
    }
    events_.end_event();
    if (!item.is_call()) write_whole_part("response.content_part.done");
    write_whole_item("response.output_item.done");
  }

  void write_whole_item(std::string_view name) {
    event(name).add("output_index", items_.size() - 1);
    write_output_item(events_.object("item"), items_.back());
    events_.end_event();
  }

  void write_whole_part(std::string_view name) {
    write_item_part(item_event(name).object("part"), items_.back());
    events_.end_event();
  }

  void write_snapshot(std::string_view name, std::string_view status) {
    write_response(event(name).object("response"), status);
    events_.end_event();
  }

  void write_response(JsonWriter& json, std::string_view status,
                      const ApiError* error = nullptr) const {
    json.splice(identity_).add("status", status).list("output");
    for (const OutputItem& item : items_) {
      write_output_item(json.object(), item);
      json.end();
    }
    json.end();
    if (error) {
      json.object("error").add("code", error->status < 500 ? "invalid_prompt" : "server_error");
      json.add("message", error->what()).end();
    } else {
      json.add("error", nullptr);
    }
    json.add("incomplete_details",
             RawJson{status == "incomplete" ? R"({"reason":"max_output_tokens"})" : "null"});
    json.splice(options_.settings);
    if (status == "in_progress") {
      json.add("usage", nullptr);
    } else {
      write_usage(json);
    }
  }

  void write_usage(JsonWriter& json) const {
    json.object("usage").add("input_tokens", usage_.prompt).object("input_tokens_details");
    json.add("cached_tokens", usage_.cached).add("cache_write_tokens", 0).end();
    json.add("output_tokens", usage_.generated);
    json.object("output_tokens_details").add("reasoning_tokens", usage_.reasoning).end();
    json.add("total_tokens", usage_.prompt + usage_.generated).end();
  }

  ResponseOptions options_;
  const Tokenizer* tokenizer_ = nullptr;
  std::string identity_;

  std::vector<OutputItem> items_;  // The last is open until the reply ends.
  ReplyUsage usage_;
  bool is_cut_short_ = false;
  JsonWriter unsent_logprobs_;
  JsonWriter events_;
  int64_t events_sent_ = 0;
};

}  // namespace

std::unique_ptr<ReplyWriter> make_responses_writer(ResponseOptions options) {
  return std::make_unique<ResponsesWriter>(std::move(options));
}

}  // namespace weft
