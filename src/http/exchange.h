#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct RequestHead {
  std::string method;  // HEAD reads as GET, and the answer's body is left out.
  std::string path;    // Without the query.
  Headers headers;     // Names are in lower case.

  std::optional<std::string_view> header(std::string_view name) const {
    for (const auto& [key, value] : headers) {
      if (key == name) return value;
    }
    return std::nullopt;
  }
};

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  Headers headers;
};

// One request and the way back to its client. Any thread may call it, no call waits for the client,
// and calls do nothing once the client has left. It is answered by `respond`, or by a stream.
// If it is let go of before that, the client gets a 500, or a stream that is visibly cut.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const RequestHead& head() const = 0;
  // Once. Until then the body counts towards ServerOptions::max_buffered_bytes.
  virtual std::string take_body() = 0;

  virtual void respond(Response response) = 0;

  // The response's body is the first piece. `keep_alive` is sent whenever the stream has been quiet
  // for ServerOptions::keep_alive_seconds.
  virtual void begin_stream(Response response, std::string keep_alive) = 0;
  virtual void write(std::string piece) = 0;
  virtual void end_stream(std::string last_piece) = 0;

  // Called at most once, on the server's thread, if the client leaves or is dropped before the
  // answer is whole, even if that has already happened. It is let go of when the exchange is over.
  virtual void on_leave(std::function<void()> callback) = 0;
};

// All of it is called on the server's one thread, and so must be quick.
class Handler {
 public:
  virtual ~Handler() = default;

  // Before the body is read. A response refuses the request.
  virtual std::optional<Response> screen(const RequestHead& head) = 0;
  virtual void handle(std::shared_ptr<Exchange> exchange) = 0;
  // Words a refusal by the server itself. `head` is empty if it could not be read.
  virtual Response refusal(const RequestHead& head, int status, const std::string& reason) = 0;
  // Sees every response just before it is sent, and may add headers.
  virtual void finish(const RequestHead& head, Response& response) = 0;
};

}  // namespace weft::http
