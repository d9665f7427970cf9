#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/reply_update.h"
#include "server/api/api_error.h"
#include "server/api/inference.h"
#include "text/tokenizer.h"

// The API shapes: thin adapters between their JSON and one Inference. They do no I/O.
namespace weft {

// What the server knows of a request once it has accepted it.
struct ReplyContext {
  std::string model;                          // The name to answer with.
  const Tokenizer* tokenizer = nullptr;       // It outlives the writer.
  std::vector<std::vector<TokenId>> prompts;  // One for each of the Inference's.
};

// Words one request's replies. `open` is called first. Then comes `whole`, or for a stream
// `begin`, any number of `update`, and `end` or `fail`, which return server-sent events. An update
// finishes with None, Stop or Length, and `end` comes only after each reply has finished.
class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;

  virtual void open(ReplyContext context) = 0;

  virtual std::string whole(std::span<const ReplyUpdate> replies) = 0;  // By index.

  virtual std::string begin() = 0;
  virtual std::string keep_alive() const = 0;
  virtual std::string update(const ReplyUpdate& update) = 0;  // It may be empty.
  virtual std::string end() = 0;
  virtual std::string fail(const ApiError& error) = 0;
};

struct ApiCall {
  Inference inference;
  std::unique_ptr<ReplyWriter> writer;
};

// Each throws Error for a request that it cannot honour in full.
ApiCall read_chat_completion(const Json& body);
ApiCall read_completion(const Json& body);
ApiCall read_response(const Json& body);
ApiCall read_message(const Json& body);

// For routes that only count or list the one prompt's tokens.
Inference read_count_tokens(const Json& body);
Inference read_tokenize(const Json& body);
std::vector<TokenId> read_detokenize(const Json& body);

// Response bodies.
std::string openai_error(const ApiError& error);
std::string anthropic_error(const ApiError& error);

}  // namespace weft
