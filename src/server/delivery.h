#pragma once

#include <memory>

#include "server/api/api.h"
#include "server/client.h"
#include "server/engine_thread.h"

// The way from the engine's updates to a client. Words are found on other threads than the
// engine's.
namespace weft {

struct Delivery {
  std::shared_ptr<Client> client;
  std::unique_ptr<ReplyWriter> writer;  // Open.
  int replies = 0;
  // The status for a reply that runs out of tokens to choose: 400 if the request has ruled some
  // out.
  int failure_status = 500;
};

// Begins the stream.
std::shared_ptr<Recipient> deliver_as_stream(Delivery delivery);

// `slow` words an answer that would take more than a few milliseconds.
std::shared_ptr<Recipient> deliver_whole(Delivery delivery, Executor slow);

}  // namespace weft
