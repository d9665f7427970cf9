#pragma once

#include <functional>
#include <memory>
#include <string>

#include "http/exchange.h"

namespace weft::http {

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 8000;  // 0 takes any free one.

  size_t max_body_bytes = size_t{16} << 20;       // Past it, 413.
  size_t max_buffered_bytes = size_t{512} << 20;  // All bodies not yet taken. Past it, 429.
  int max_connections = 1024;                     // Past it, 429.
  // For a request to arrive, for the next one to begin, and for a client to read some of its
  // answer.
  double idle_seconds = 60;
  size_t max_unread_bytes = size_t{64} << 20;  // A stream's reader that lags more is dropped.
  double keep_alive_seconds = 5;
};

// HTTP/1.1 on one thread. It sees at once when a client leaves, and no client can hold up another.
class Server {
 public:
  // Takes the address, so that a busy port shows early, but refuses connections until `run`.
  explicit Server(const ServerOptions& options);
  ~Server();

  int port() const;
  std::string url() const;
  bool is_loopback() const;

  // Serves on the calling thread until it has drained. `on_listening` is called first.
  void run(Handler& handler, const std::function<void()>& on_listening = {});

  // Any thread may call these. Tasks run in order, on the server's thread.
  void post(std::function<void()> task);
  // Stops listening and closes idle connections. Requests under way have `seconds` to end, and are
  // then dropped. A later call may shorten the time.
  void drain(double seconds);

  // Before `run`: has SIGTERM and SIGINT call this on the server's thread, each time that they
  // come.
  void on_signal(std::function<void()> callback);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft::http
