#include "server/api/api.h"
#include "server/api/json_writer.h"

namespace weft {
namespace {

std::optional<std::string_view> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

std::string_view openai_error_type(int status) {
  switch (status) {
    case 401: return "authentication_error";
    case 403: return "permission_error";
    case 429: return "rate_limit_error";
    default: return status >= 500 ? "server_error" : "invalid_request_error";
  }
}

std::string_view anthropic_error_type(int status) {
  switch (status) {
    case 404: return "not_found_error";
    case 413: return "request_too_large";
    case 503: return "overloaded_error";
    default: return status >= 500 ? "api_error" : openai_error_type(status);
  }
}

}  // namespace

std::string openai_error(const ApiError& error) {
  JsonWriter json;
  json.object().object("error");
  json.add("message", error.what()).add("type", openai_error_type(error.status));
  return json.add("param", unless_empty(error.param)).add("code", unless_empty(error.code)).take();
}

std::string anthropic_error(const ApiError& error) {
  JsonWriter json;
  json.object().add("type", "error").object("error");
  return json.add("type", anthropic_error_type(error.status)).add("message", error.what()).take();
}

}  // namespace weft
