#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http/server.h"
#include "weft/config.h"

namespace weft {

struct ServeOptions {
  http::ServerOptions http;
  std::optional<std::string> api_key;
  // If it is set, requests must name it. If not, they may name any model.
  std::optional<std::string> served_model_name;
  std::string chat_template;  // A file to use in place of the model's own, or empty.
  std::vector<std::string> allowed_origins;
  int max_queue = 512;  // Replies that may wait, beyond those of a full batch.
  double drain_seconds = 30;
  bool log_requests = false;
};

// Loads the model, and serves it until SIGTERM or SIGINT.
void serve(const Config& config, const ServeOptions& options);

}  // namespace weft
