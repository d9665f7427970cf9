#include "server/client.h"

#include "server/errors.h"

namespace weft {

Client::Client(std::shared_ptr<http::Exchange> exchange, Admission admission)
    : exchange_(std::move(exchange)), ticket_(std::move(admission)) {
  exchange_->on_leave([has_left = has_left_] { *has_left = true; });
}

void Client::hold(int places) {
  if (ticket_.resize(places)) return;
  throw ApiError(429, "the server's queue is full; try again soon, or raise --max-queue", "",
                 "queue_full");
}

void Client::answer(std::string json) {
  hold(0);
  http::Response response;
  response.body = std::move(json);
  exchange_->respond(std::move(response));
}

void Client::refuse(const ApiError& error) {
  hold(0);
  exchange_->respond(error_response(exchange_->head(), error));
}

}  // namespace weft
