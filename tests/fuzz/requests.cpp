#include <nlohmann/json.hpp>

#include "base/error.h"
#include "fuzz/targets.h"
#include "server/api/api.h"
#include "server/jobs.h"
#include "support/tiny_model.h"

namespace weft::fuzz {
namespace {

EngineCore& tiny_engine() {
  static TinyModel model(32);
  static EngineCore engine = [] {
    model.config["max_position_embeddings"] = "2048";
    model.files["chat_template.jinja"] =
        "{% if tools %}<tool_call>{\"name\": ..., \"arguments\": ...}</tool_call>{% endif %}"
        "{% for tool in tools or [] %}{{ tool.function.name }}{% endfor %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% for call in m.tool_calls or [] %}<tool_call>{{ call.function | tojson }}</tool_call>"
        "{% endfor %}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
    return EngineCore({.model = model.write(), .backend = "cpu", .threads = 1});
  }();
  return engine;
}

// Grammars are left out. They are compiled in a process of their own, which may crash.
void answer(ApiCall call) {
  EngineCore& engine = tiny_engine();
  Inference& inference = call.inference;
  if (inference.n > 2 || inference.prompts.size() > 2) return;
  ReplyContext context{.model = "tiny", .tokenizer = &engine.text().tokenizer()};
  std::vector<PreparedJob> jobs;
  for (const Job& job : make_jobs(inference, engine)) {
    jobs.push_back(engine.prepare(job));
    context.prompts.push_back(job.prompt.tokens);
  }
  call.writer->open(std::move(context));
  if (inference.stream) call.writer->begin();

  std::vector<ReplyUpdate> replies(jobs.size() * inference.n);
  for (size_t prompt = 0; prompt < jobs.size(); ++prompt) {
    const auto deliver = [&](std::vector<ReplyUpdate> updates) {
      for (ReplyUpdate& update : updates) {
        update.index += prompt * inference.n;
        if (update.finish > FinishReason::Length) update.finish = FinishReason::Length;
        if (inference.stream) call.writer->update(update);
        const int index = update.index;
        append(replies.at(index), std::move(update));
      }
    };
    const RequestId id = engine.submit(std::move(jobs[prompt]));
    for (int step = 0; step < 4 && !engine.idle(); ++step) deliver(engine.step());
    deliver(engine.cancel(id));
  }
  if (inference.stream) {
    call.writer->end();
  } else {
    WEFT_ASSERT(Json::accept(call.writer->whole(replies)));
  }
}

}  // namespace

// The route, and then the body.
void request(std::string_view input) {
  const std::string_view route = take_part(input);
  const Json body = parse_json(input, "the body");
  const ModelText& text = tiny_engine().text();
  if (route == "/v1/chat/completions") answer(read_chat_completion(body));
  if (route == "/v1/completions") answer(read_completion(body));
  if (route == "/v1/responses") answer(read_response(body));
  if (route == "/v1/messages") answer(read_message(body));
  if (route == "/v1/messages/count_tokens") prompt_tokens(read_count_tokens(body), text);
  if (route == "/tokenize") prompt_tokens(read_tokenize(body), text);
  if (route == "/detokenize") read_detokenize(body);
}

}  // namespace weft::fuzz
