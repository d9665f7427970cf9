#pragma once

#include "grammar/grammar_compiler.h"
#include "server/api/api.h"
#include "server/client.h"
#include "server/engine_thread.h"
#include "server/serve.h"
#include "server/worker_pool.h"

namespace weft {

// The model, as routes see it. A request is read and tokenised by one pool of threads, has its
// grammar compiled by another, and then goes to the engine's thread, so none holds up the others.
class Service {
 public:
  using Reader = ApiCall (*)(const Json&);

  // The server must outlive it.
  Service(const Config& config, const ServeOptions& options, http::Server& server);
  ~Service();

  // These return at once, and answer later. They throw ApiError if the queue is full.
  void generate(std::shared_ptr<http::Exchange> exchange, Reader read);
  // The tokens of each prompt that `generate` would run. Routers find shared prefixes by them.
  void render(std::shared_ptr<http::Exchange> exchange, Reader read, bool as_list);
  void count_tokens(std::shared_ptr<http::Exchange> exchange);
  void tokenize(std::shared_ptr<http::Exchange> exchange);
  void detokenize(std::shared_ptr<http::Exchange> exchange);

  const std::string& model_name() const { return model_name_; }
  // Throws ApiError unless the server answers to this name.
  void check_model(const std::string& name) const;
  int context() const { return engine_.plan().context; }

  Metrics& metrics() { return metrics_; }
  int in_flight() const { return admission_.in_flight(); }

  // Once the server has drained. Throws what ended the engine, if anything did.
  void stop();

 private:
  using SharedClient = std::shared_ptr<Client>;
  struct Generation;

  void work_on(const SharedClient& client, WorkerPool& pool, std::function<void()> work);
  void read_body(std::shared_ptr<http::Exchange> exchange,
                 std::function<void(const SharedClient&, const Json&)> use);
  std::vector<TokenId> tokens_of(const Inference& inference) const;
  int count_replies(const Inference& inference) const;
  void constrain(Generation& generation);
  void submit(Generation& generation);

  std::string model_name_;
  bool takes_any_name_;
  bool logs_requests_;

  EngineCore engine_;
  GrammarCompiler grammars_;
  Metrics metrics_;
  Admission admission_;
  WorkerPool readers_;
  WorkerPool compilers_;
  EngineThread engine_thread_;
};

}  // namespace weft
