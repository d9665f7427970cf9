#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "http/buffered_body.h"
#include "http/exchange.h"

namespace weft::http {

// Runs a task on the server's thread. It is safe to call after the server is gone.
using PostTask = std::function<void(std::function<void()>)>;

// Carries one answer from the threads that make it to the connection that sends it. It is all that
// they share. Pieces that come while the server's thread is busy are collected together.
class Outbox {
 public:
  struct Contents {
    std::optional<Response> response;
    std::optional<std::string> keep_alive;  // Comes with a response that begins a stream.
    std::string pieces;
    bool whole = false;
    bool abandoned = false;  // The exchange is gone, and the answer is not whole.
  };

  // `on_contents` is posted when there is something to collect.
  Outbox(PostTask post, std::function<void()> on_contents);

  // The handler's side.
  static std::shared_ptr<Exchange> make_exchange(std::shared_ptr<Outbox> outbox, RequestHead head,
                                                 BufferedBody body);

  // The connection's side.
  Contents collect();
  // Nothing more will be collected. If the answer is not whole, the handler hears of it.
  void close();

 private:
  class Sender;
  enum class Stage { kUnanswered, kStreaming, kWhole, kCutShort };

  void begin(Response response, std::optional<std::string> keep_alive);
  void append(std::string_view piece, Stage next);
  void abandon();
  void on_leave(std::function<void()> callback);
  void announce(std::unique_lock<std::mutex>& lock);

  const PostTask post_;
  const std::function<void()> on_contents_;

  std::mutex mutex_;
  Stage stage_ = Stage::kUnanswered;
  Contents contents_;
  bool announced_ = false;
  std::function<void()> on_leave_;
};

}  // namespace weft::http
