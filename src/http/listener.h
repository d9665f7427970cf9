#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <string>

namespace weft::http {

// The listening socket. When no connection can be taken, clients wait in the kernel's backlog.
class Listener {
 public:
  using Socket = boost::asio::ip::tcp::socket;

  // Binds, but does not listen yet.
  Listener(boost::asio::io_context& loop, const std::string& host, int port);

  int port() const { return endpoint_.port(); }
  std::string url() const;
  bool is_loopback() const;

  void start(std::function<bool()> has_room, std::function<void(Socket)> on_accepted);
  void stop();

 private:
  [[noreturn]] void explain(const boost::system::error_code& error) const;
  void accept();
  void accept_later();

  boost::asio::ip::tcp::acceptor acceptor_;
  boost::asio::steady_timer pause_;
  boost::asio::ip::tcp::endpoint endpoint_;
  std::function<bool()> has_room_;
  std::function<void(Socket)> on_accepted_;
  std::chrono::steady_clock::time_point next_warning_;
};

}  // namespace weft::http
