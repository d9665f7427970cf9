#include "server/service.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "server/delivery.h"
#include "server/errors.h"
#include "server/jobs.h"

namespace weft {
namespace {

constexpr int kReaderThreads = 4;
constexpr int kCompilerThreads = 8;  // They only wait, each for a process of its own.

}  // namespace

struct Service::Generation {
  SharedClient client;
  ApiCall call;
  std::vector<Job> jobs;
};

Service::Service(const Config& config, const ServeOptions& options, http::Server& server)
    : model_name_(options.served_model_name.value_or(config.model)),
      takes_any_name_(!options.served_model_name),
      logs_requests_(options.log_requests),
      engine_(config, options.chat_template),
      grammars_(engine_.text().tokenizer(), engine_.plan().target.spec.vocabulary,
                engine_.text().chat_end_tokens()),
      metrics_(engine_.plan().target),
      admission_(engine_.plan().target.limits.max_sequences + options.max_queue),
      readers_(kReaderThreads),
      compilers_(kCompilerThreads),
      engine_thread_(engine_, metrics_, std::bind_front(&http::Server::post, &server),
                     [&server] { server.drain(0); }) {
  if (engine_.text().has_chat_template()) {
    log::info("chat format: " + describe(engine_.text().chat_format()));
  } else {
    log::warn("this model has no chat template, so it only completes text; see --chat-template");
  }
}

// The pools and the engine's thread hand work to each other, so none may be destroyed while
// another still runs.
Service::~Service() {
  readers_.stop();
  compilers_.stop();
}

void Service::stop() { engine_thread_.stop(); }

void Service::check_model(const std::string& name) const {
  if (takes_any_name_ || name.empty() || name == model_name_) return;
  throw ApiError(404,
                 fmt::format("the model {} does not exist; this server has {}",
                             quote_json(name.substr(0, 200)), quote_json(model_name_)),
                 "model", "model_not_found");
}

void Service::work_on(const SharedClient& client, WorkerPool& pool, std::function<void()> work) {
  pool.post([client, work = std::move(work)] {
    try {
      if (!client->has_left()) work();
    } catch (const std::exception&) {
      client->refuse(current_error());
    }
  });
}

void Service::read_body(std::shared_ptr<http::Exchange> exchange,
                        std::function<void(const SharedClient&, const Json&)> use) {
  const auto client = std::make_shared<Client>(std::move(exchange), admission_);
  client->hold(1);
  work_on(client, readers_, [this, client, use = std::move(use)] {
    const Json body = parse_json(client->exchange().take_body(), "the request's body");
    if (logs_requests_) {
      // Escapes keep a prompt on its line, and away from the terminal.
      log::info(fmt::format("POST {} {}", client->exchange().head().path,
                            body.dump(-1, ' ', true, Json::error_handler_t::replace)));
    }
    use(client, body);
  });
}

int Service::count_replies(const Inference& inference) const {
  const int64_t replies = std::ssize(inference.prompts) * inference.n;
  const int most = std::min(kMostReplies, admission_.capacity());
  if (replies >= 1 && replies <= most) return static_cast<int>(replies);
  throw ApiError(
      400,
      fmt::format("n times the number of prompts is {}, but must be from 1 to {}", replies, most),
      "n");
}

void Service::generate(std::shared_ptr<http::Exchange> exchange, Reader read) {
  read_body(std::move(exchange), [this, read](const SharedClient& client, const Json& body) {
    const auto generation = std::make_shared<Generation>();
    generation->client = client;
    generation->call = read(body);
    const Inference& inference = generation->call.inference;
    check_model(inference.model);
    client->hold(count_replies(inference));
    generation->jobs = make_jobs(inference, engine_);
    if (!needs_grammar(inference.shape, generation->jobs.front().rules)) return submit(*generation);
    work_on(client, compilers_, [this, generation] {
      constrain(*generation);
      submit(*generation);
    });
  });
}

void Service::constrain(Generation& generation) {
  const std::shared_ptr<const Constraint> constraint =
      grammars_.compile(generation.call.inference.shape, generation.jobs.front().rules,
                        [&] { return generation.client->has_left(); });
  for (Job& job : generation.jobs) job.constraint = constraint;
}

void Service::submit(Generation& generation) {
  const Inference& inference = generation.call.inference;
  Submission submission;
  submission.since_arrival = generation.client->since_arrival();
  ReplyContext context;
  context.model = model_name_;
  context.tokenizer = &engine_.text().tokenizer();
  for (Job& job : generation.jobs) {
    submission.jobs.push_back(engine_.prepare(job));
    context.prompts.push_back(std::move(job.prompt.tokens));
  }

  Delivery delivery;
  delivery.client = generation.client;
  delivery.writer = std::move(generation.call.writer);
  delivery.writer->open(std::move(context));
  delivery.replies = count_replies(inference);
  if (generation.jobs.front().constraint || !inference.sampling.logit_bias.empty()) {
    delivery.failure_status = 400;
  }
  submission.recipient =
      inference.stream
          ? deliver_as_stream(std::move(delivery))
          : deliver_whole(std::move(delivery), std::bind_front(&WorkerPool::post, &readers_));
  engine_thread_.submit(std::move(submission));
}

void Service::render(std::shared_ptr<http::Exchange> exchange, Reader read, bool as_list) {
  read_body(std::move(exchange), [=, this](const SharedClient& client, const Json& body) {
    const Inference inference = read(body).inference;
    check_model(inference.model);
    client->hold(count_replies(inference));
    std::vector<std::string> prompts;
    for (const Job& job : make_jobs(inference, engine_)) {
      prompts.push_back(fmt::format(R"({{"token_ids":[{}]}})", fmt::join(job.prompt.tokens, ",")));
    }
    client->answer(as_list ? fmt::format("[{}]", fmt::join(prompts, ",")) : prompts.front());
  });
}

std::vector<TokenId> Service::tokens_of(const Inference& inference) const {
  check_model(inference.model);
  return prompt_tokens(inference, engine_.text());
}

void Service::count_tokens(std::shared_ptr<http::Exchange> exchange) {
  read_body(std::move(exchange), [this](const SharedClient& client, const Json& body) {
    client->answer(
        fmt::format(R"({{"input_tokens":{}}})", tokens_of(read_count_tokens(body)).size()));
  });
}

void Service::tokenize(std::shared_ptr<http::Exchange> exchange) {
  read_body(std::move(exchange), [this](const SharedClient& client, const Json& body) {
    const std::vector<TokenId> tokens = tokens_of(read_tokenize(body));
    client->answer(fmt::format(R"({{"count":{},"max_model_len":{},"tokens":[{}]}})", tokens.size(),
                               context(), fmt::join(tokens, ",")));
  });
}

void Service::detokenize(std::shared_ptr<http::Exchange> exchange) {
  read_body(std::move(exchange), [this](const SharedClient& client, const Json& body) {
    const std::vector<TokenId> tokens = read_detokenize(body);
    const Tokenizer& tokenizer = engine_.text().tokenizer();
    check_tokens(tokens, std::max(tokenizer.size(), engine_.plan().target.spec.vocabulary));
    client->answer(fmt::format(R"({{"prompt":{}}})", quote_json(tokenizer.decode(tokens))));
  });
}

}  // namespace weft
