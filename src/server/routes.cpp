#include "server/routes.h"

#include <fmt/chrono.h>

#include "base/ascii.h"
#include "server/errors.h"
#include "server/page/page.h"

namespace weft {
namespace {

constexpr std::string_view kModelPrefix = "/v1/models/";

bool needs_key(std::string_view path) {
  return path.starts_with("/v1/") || path == "/tokenize" || path == "/detokenize";
}

http::Response response_of(std::string body, std::string_view type = "application/json") {
  http::Response response;
  response.content_type = type;
  response.body = std::move(body);
  response.headers.emplace_back("Cache-Control", "no-cache");
  return response;
}

http::Response page_response(const PageFile& file) {
  http::Response response = response_of(std::string(file.body), file.content_type);
  response.headers.emplace_back(
      "Content-Security-Policy",
      "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'");
  return response;
}

}  // namespace

Routes::Routes(Service& service, const KeyGuard& key, OriginGuard origins)
    : service_(service), key_(key), origins_(std::move(origins)) {}

// With the fields of both OpenAI's and Anthropic's models, and vLLM's length.
std::string Routes::describe_model() const {
  return fmt::format(
      R"({{"id":{0},"object":"model","created":{1},"owned_by":"weft","max_model_len":{2},)"
      R"("type":"model","display_name":{0},"created_at":"{3:%FT%TZ}"}})",
      quote_json(service_.model_name()), started_, service_.context(), fmt::gmtime(started_));
}

Routes::Get Routes::find_get(std::string_view path) {
  if (path == "/health") return [] { return response_of(R"({"status":"ok"})"); };
  if (path == "/version") return [] { return response_of(R"({"version":")" WEFT_VERSION R"("})"); };
  if (path == "/metrics") {
    return [this] {
      return response_of(service_.metrics().text(service_.in_flight()),
                         "text/plain; version=0.0.4; charset=utf-8");
    };
  }
  if (path == "/v1/models") {
    return [this] {
      return response_of(fmt::format(
          R"({{"object":"list","data":[{0}],"has_more":false,"first_id":{1},"last_id":{1}}})",
          describe_model(), quote_json(service_.model_name())));
    };
  }
  if (path.starts_with(kModelPrefix)) {
    return [this, path] {
      service_.check_model(percent_decoded(path.substr(kModelPrefix.size())));
      return response_of(describe_model());
    };
  }
  if (const auto file = find_page_file(path)) return [file] { return page_response(*file); };
  return nullptr;
}

Routes::Post Routes::find_post(std::string_view path) {
  const auto generate = [this](Service::Reader read) -> Post {
    return [this, read](auto exchange) { service_.generate(std::move(exchange), read); };
  };
  const auto render = [this](Service::Reader read, bool as_list) -> Post {
    return [=, this](auto exchange) { service_.render(std::move(exchange), read, as_list); };
  };
  if (path == "/v1/chat/completions/render") return render(read_chat_completion, false);
  if (path == "/v1/completions/render") return render(read_completion, true);
  if (path == "/v1/responses/render") return render(read_response, false);
  if (path == "/v1/chat/completions") return generate(read_chat_completion);
  if (path == "/v1/completions") return generate(read_completion);
  if (path == "/v1/responses") return generate(read_response);
  if (path == "/v1/messages") return generate(read_message);
  if (path == "/v1/messages/count_tokens")
    return std::bind_front(&Service::count_tokens, &service_);
  if (path == "/tokenize") return std::bind_front(&Service::tokenize, &service_);
  if (path == "/detokenize") return std::bind_front(&Service::detokenize, &service_);
  return nullptr;
}

std::optional<http::Response> Routes::screen(const http::RequestHead& head) {
  try {
    origins_.check(head);
    // A browser asks this first, and never with the key.
    if (head.method == "OPTIONS") return std::nullopt;
    if (needs_key(head.path)) key_.check(head);
  } catch (const ApiError& error) {
    return error_response(head, error);
  }
  const bool is_post = find_post(head.path) != nullptr;
  if (!is_post && !find_get(head.path)) {
    return refusal(head, 404, fmt::format("there is no route {}", quote_json(head.path)));
  }
  if (head.method == (is_post ? "POST" : "GET")) return std::nullopt;
  const char* allowed = is_post ? "POST" : "GET, HEAD";
  http::Response response =
      refusal(head, 405, fmt::format("{} takes {}, and not {}", head.path, allowed, head.method));
  response.headers.emplace_back("Allow", allowed);
  return response;
}

void Routes::handle(std::shared_ptr<http::Exchange> exchange) {
  const http::RequestHead& head = exchange->head();
  try {
    if (head.method == "POST") return find_post(head.path)(exchange);
    exchange->respond(head.method == "OPTIONS" ? response_of("", "text/plain")
                                               : find_get(head.path)());
  } catch (const std::exception&) {
    exchange->respond(error_response(head, current_error()));
  }
}

http::Response Routes::refusal(const http::RequestHead& head, int status,
                               const std::string& reason) {
  return error_response(head, ApiError(status, reason));
}

void Routes::finish(const http::RequestHead& head, http::Response& response) {
  service_.metrics().count_response(response.status);
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  origins_.add_headers(head, response.headers);
}

}  // namespace weft
