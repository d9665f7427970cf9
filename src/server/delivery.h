#pragma once

#include <functional>
#include <memory>

#include "server/api/api.h"
#include "server/client.h"
#include "server/engine_thread.h"

// The way from the engine's updates to a client. Words are found on other threads than the
// engine's.
namespace weft {

using Executor = std::function<void(std::function<void()>)>;

struct Delivery {
  std::shared_ptr<Client> client;
  std::unique_ptr<ReplyWriter> writer;  // Open.
  int replies = 0;
  // The status for a reply that runs out of tokens to choose: 400 if the request has ruled some
  // out.
  int failure_status = 500;
};

// Begins the stream. `in_order` must run its tasks one after another.
std::shared_ptr<Recipient> deliver_as_stream(Delivery delivery, Executor in_order);

// `quick` is for tasks of a few milliseconds at most.
std::shared_ptr<Recipient> deliver_whole(Delivery delivery, Executor quick, Executor slow);

}  // namespace weft
