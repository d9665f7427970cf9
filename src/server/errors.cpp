#include "server/errors.h"

#include "base/log.h"
#include "server/api/api.h"

namespace weft {

http::Response error_response(const http::RequestHead& head, const ApiError& error) {
  const bool is_anthropic =
      head.path.starts_with("/v1/messages") || head.header("anthropic-version");
  http::Response response;
  response.status = error.status;
  response.body = is_anthropic ? anthropic_error(error) : openai_error(error);
  if (error.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (error.status == 429) response.headers.emplace_back("Retry-After", "1");
  return response;
}

ApiError current_error() {
  try {
    throw;
  } catch (const ApiError& error) {
    return error;
  } catch (const Error& error) {
    return {400, error.what()};
  } catch (const std::bad_alloc&) {
    log::warn("a request was refused for lack of memory");
    return {503, "the server is out of memory; try again later"};
  } catch (const std::exception& error) {
    log::warn("a request failed: " + quote_json(error.what()));
    return {500, std::string("the server failed: ") + error.what()};
  }
}

}  // namespace weft
