#include "http/listener.h"

#include <boost/asio/ip/v6_only.hpp>

#include "base/error.h"
#include "base/log.h"

namespace weft::http {
namespace {

using boost::asio::ip::tcp;

// Of a name with both kinds of address, such as localhost, more clients can reach the IPv4 one.
boost::asio::ip::address resolve(boost::asio::io_context& loop, std::string host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty()) fail("the host is empty; use 127.0.0.1, or 0.0.0.0 for every interface");
  boost::system::error_code error;
  const auto found = tcp::resolver(loop).resolve(host, "0", tcp::resolver::numeric_service, error);
  if (error || found.empty()) {
    fail(
        "the host '{}' is neither an IP address nor a known name; use 127.0.0.1, or 0.0.0.0 for "
        "every interface",
        host);
  }
  for (const auto& entry : found) {
    if (entry.endpoint().address().is_v4()) return entry.endpoint().address();
  }
  return found.begin()->endpoint().address();
}

}  // namespace

Listener::Listener(boost::asio::io_context& loop, const std::string& host, int port)
    : acceptor_(loop),
      pause_(loop),
      endpoint_(resolve(loop, host), in_range("port", port, 0, 65535)) {
  try {
    acceptor_.open(endpoint_.protocol());
    // Or a restart would wait for the last run's closed connections to expire.
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    if (endpoint_.address().is_v6()) acceptor_.set_option(boost::asio::ip::v6_only(false));
    acceptor_.bind(endpoint_);
    endpoint_ = acceptor_.local_endpoint();
  } catch (const boost::system::system_error& error) {
    explain(error.code());
  }
}

void Listener::explain(const boost::system::error_code& error) const {
  const std::string host = endpoint_.address().to_string();
  if (error == boost::asio::error::address_in_use) {
    fail("port {} of {} is already in use; stop what listens there, or choose another port", port(),
         host);
  }
  if (error == boost::system::errc::address_not_available) {
    fail("the host {} is not an address of this machine; use 0.0.0.0 for every interface", host);
  }
  fail("cannot listen on port {} of {}: {}", port(), host, error.message());
}

std::string Listener::url() const {
  const std::string host = endpoint_.address().to_string();
  return fmt::format("http://{}:{}", endpoint_.address().is_v6() ? "[" + host + "]" : host, port());
}

bool Listener::is_loopback() const { return endpoint_.address().is_loopback(); }

void Listener::start(std::function<bool()> has_room, std::function<void(Socket)> on_accepted) {
  has_room_ = std::move(has_room);
  on_accepted_ = std::move(on_accepted);
  try {
    acceptor_.listen();
  } catch (const boost::system::system_error& error) {
    explain(error.code());
  }
  accept();
}

void Listener::stop() {
  acceptor_.close();
  pause_.cancel();
}

void Listener::accept() {
  if (!acceptor_.is_open()) return;
  if (!has_room_()) return accept_later();
  acceptor_.async_accept([this](boost::system::error_code error, Socket socket) {
    if (!acceptor_.is_open()) return;
    if (!error) {
      accept();  // First, so that a failure below does not end the accepting.
      return on_accepted_(std::move(socket));
    }
    // Most likely there is no file descriptor left, and to try again at once would spin.
    accept_later();
    const auto now = std::chrono::steady_clock::now();
    if (now < next_warning_) return;
    next_warning_ = now + std::chrono::minutes(1);
    log::warn(fmt::format("new connections have to wait: {}", error.message()));
  });
}

void Listener::accept_later() {
  pause_.expires_after(std::chrono::milliseconds(50));
  pause_.async_wait([this](boost::system::error_code) { accept(); });
}

}  // namespace weft::http
