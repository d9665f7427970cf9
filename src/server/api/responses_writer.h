#pragma once

#include <map>
#include <string>

#include "server/api/api.h"

namespace weft {

// A tool as the client declared it.
struct DeclaredTool {
  std::string space;  // Its namespace, if it has one.
  std::string name;
  bool takes_free_text = false;
};

struct ResponseOptions {
  std::map<std::string, DeclaredTool> tools;  // By the name that the model knows.
  std::string settings;  // The members that a response repeats from its request, as JSON.
  bool logprobs = false;
};

// For /v1/responses.
std::unique_ptr<ReplyWriter> make_responses_writer(ResponseOptions options);

}  // namespace weft
