#pragma once

#include <atomic>
#include <memory>

#include "base/stopwatch.h"
#include "http/exchange.h"
#include "server/admission.h"
#include "server/api/api_error.h"

namespace weft {

// A request that needs the model, and its place in the queue. One thread works on it at a time,
// but any may ask whether it has left.
class Client {
 public:
  Client(std::shared_ptr<http::Exchange> exchange, Admission admission);

  http::Exchange& exchange() const { return *exchange_; }
  const Stopwatch& since_arrival() const { return since_arrival_; }

  // Holds this many places in the queue. Throws ApiError if more are wanted than are free.
  void hold(int places);

  bool has_left() const { return *has_left_; }
  // Has its work stopped, as if it had left.
  void dismiss() { *has_left_ = true; }

  // Each gives back its places first, so that the client finds them free.
  void answer(std::string json);
  void refuse(const ApiError& error);

 private:
  std::shared_ptr<http::Exchange> exchange_;
  Stopwatch since_arrival_;
  Ticket ticket_;
  std::shared_ptr<std::atomic<bool>> has_left_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace weft
