#pragma once

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "http/server.h"

namespace weft::http {

// A socket that sends and receives bytes as they are. A wait that never ends throws.
class RawClient {
 public:
  explicit RawClient(int family = AF_INET);
  RawClient(RawClient&& other) noexcept;
  ~RawClient() { close(); }

  bool connect(int port);  // On loopback.
  void send(std::string_view bytes);
  std::string read_through(std::string_view end);
  std::string read_head() { return read_through("\r\n\r\n"); }
  std::string read_response();  // One with a Content-Length.
  std::string read_to_end();
  void close();

 private:
  bool receive();
  std::string take(size_t size);

  int family_;
  int socket_;
  std::string received_;
};

// A running server, which a signal ends. It echoes the body at /echo, screens out /secret, throws
// at /throw and the like, and leaves any other request for the test to answer.
class Rig : private Handler {
 public:
  explicit Rig(ServerOptions options = {});
  ~Rig() override;

  Server& server() { return *server_; }
  RawClient client(std::string_view first_bytes = "");
  std::shared_ptr<Exchange> next_exchange();
  // Returns when the server's thread has done all that it has been given.
  void settle();
  bool ends();  // Waits for `run` to return.

 private:
  std::optional<Response> screen(const RequestHead& head) override;
  void handle(std::shared_ptr<Exchange> exchange) override;
  Response refusal(const RequestHead& head, int status, const std::string& reason) override;
  void finish(const RequestHead& head, Response& response) override;

  std::unique_ptr<Server> server_;
  std::future<void> running_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::shared_ptr<Exchange>> exchanges_;
};

// Watches for an exchange's client to leave.
class Departure {
 public:
  explicit Departure(Exchange& exchange);

  bool has_happened() const { return *left_; }
  bool happens() const;  // Waits for it.

 private:
  std::shared_ptr<std::atomic<bool>> left_ = std::make_shared<std::atomic<bool>>(false);
};

std::string get(const std::string& path, const std::string& headers = "");
std::string post(const std::string& path, const std::string& body);
std::string post_head(const std::string& path, const std::string& headers);

template <class... Parts>
auto is_response(int status, const Parts&... parts) {
  return testing::AllOf(testing::StartsWith("HTTP/1.1 " + std::to_string(status) + " "),
                        testing::HasSubstr("\r\nFinished: yes\r\n"), testing::HasSubstr(parts)...);
}

}  // namespace weft::http
