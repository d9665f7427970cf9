#pragma once

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "http/outbox.h"
#include "http/request_reader.h"

namespace weft::http {

using Clock = std::chrono::steady_clock;

inline Clock::time_point after(Clock::time_point start, double seconds) {
  constexpr double kTenYears = 10 * 365 * 86400.0;  // Far from where the clock overflows.
  const std::chrono::duration<double> span(std::min(seconds, kTenYears));
  return start + std::chrono::duration_cast<Clock::duration>(span);
}

// One client's requests, answered in turn on the server's thread. A read is always pending, which
// is how it sees the client leave.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // What all connections of a server share.
  struct Context {
    ServerOptions options;
    Handler* handler = nullptr;
    std::shared_ptr<ByteCount> buffered_bytes = std::make_shared<ByteCount>(0);
    PostTask post;
    std::function<void(const std::shared_ptr<Connection>&)> on_closed;
  };

  // One that is not `admitted` reads a head, so that its refusal can be worded for that API.
  Connection(const Context& context, boost::asio::ip::tcp::socket socket, bool admitted);

  void start();
  // Closes after the request under way, or now if there is none.
  void drain();
  void close();

 private:
  enum class Stage {
    kIdle,
    kReading,
    kAnswering,  // The handler has the request.
    kSending,    // The whole answer is on its way.
    kLingering,  // Closing now, with input still to come, would reset the answer away.
    kClosed,
  };

  template <class Step>
  auto guarded(Step step);
  void enter(Stage stage);

  void receive();
  void on_received(std::string_view bytes);
  void read_request();
  bool screen_request();
  void hand_over_request();

  void collect_answer();
  void refuse(const Refusal& refusal);
  void fail_request(std::string_view cause);
  void respond(Response response);
  void begin_stream(Response response, std::string keep_alive);
  void end_exchange();

  size_t unsent_bytes() const { return sending_.size() - sent_ + queued_.size(); }
  void send();
  void on_answer_sent();

  Clock::time_point deadline() const;
  void watch_deadline();
  void on_deadline();

  const Context& context_;
  boost::asio::ip::tcp::socket socket_;
  boost::asio::steady_timer timer_;
  const bool admitted_;
  bool last_request_;

  Stage stage_ = Stage::kIdle;
  Clock::time_point stage_began_ = Clock::now();
  Clock::time_point last_received_;
  Clock::time_point last_sent_;
  Clock::time_point timer_set_for_ = Clock::time_point::max();

  std::array<char, 16384> received_;
  std::string input_;
  bool discarding_input_ = false;
  std::optional<RequestReader> request_;

  std::shared_ptr<Outbox> outbox_;
  Delivery delivery_;
  std::optional<std::string> keep_alive_;  // Set while a stream is open.
  std::string sending_;
  size_t sent_ = 0;
  bool writing_ = false;
  std::string queued_;
};

}  // namespace weft::http
