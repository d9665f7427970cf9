#include "rig.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"

namespace weft::http {
namespace {

constexpr std::chrono::seconds kPatience(30);

template <class Address>
bool connect_to(int socket, const Address& address) {
  return ::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

RawClient::RawClient(int family) : family_(family), socket_(::socket(family, SOCK_STREAM, 0)) {
  const timeval patience{.tv_sec = kPatience.count()};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

RawClient::RawClient(RawClient&& other) noexcept
    : family_(other.family_),
      socket_(std::exchange(other.socket_, -1)),
      received_(std::move(other.received_)) {}

bool RawClient::connect(int port) {
  if (family_ == AF_INET6) {
    return connect_to(socket_, sockaddr_in6{.sin6_family = AF_INET6,
                                            .sin6_port = htons(port),
                                            .sin6_addr = in6addr_loopback});
  }
  return connect_to(socket_, sockaddr_in{.sin_family = AF_INET,
                                         .sin_port = htons(port),
                                         .sin_addr = {htonl(INADDR_LOOPBACK)}});
}

void RawClient::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) fail("the server took no more, with {} bytes to go", bytes.size());
    bytes.remove_prefix(sent);
  }
}

bool RawClient::receive() {
  char bytes[65536];
  ssize_t size = 0;
  do {
    size = recv(socket_, bytes, sizeof bytes, 0);
  } while (size < 0 && errno == EINTR);
  if (size < 0 && errno == EAGAIN) fail("nothing came after '{}'", received_.substr(0, 500));
  if (size > 0) received_.append(bytes, size);
  return size > 0;
}

std::string RawClient::take(size_t size) {
  while (received_.size() < size) {
    if (!receive()) fail("closed after {} of {} bytes", received_.size(), size);
  }
  std::string taken = received_.substr(0, size);
  received_.erase(0, size);
  return taken;
}

std::string RawClient::read_through(std::string_view end) {
  while (received_.find(end) == std::string::npos) {
    if (!receive()) fail("closed after '{}', before '{}'", received_.substr(0, 500), end);
  }
  return take(received_.find(end) + end.size());
}

std::string RawClient::read_response() {
  const std::string head = read_head();
  const std::string_view name = "Content-Length: ";
  return head + take(std::stoul(head.substr(head.find(name) + name.size())));
}

std::string RawClient::read_to_end() {
  while (receive()) {
  }
  return take(received_.size());
}

void RawClient::close() {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

Rig::Rig(ServerOptions options) {
  options.port = 0;
  server_ = std::make_unique<Server>(options);
  server_->on_signal([this] { server_->drain(0); });
  running_ = std::async(std::launch::async, [this] { server_->run(*this); });
  settle();
}

Rig::~Rig() {
  server_->drain(0);
  running_.wait();
}

RawClient Rig::client(std::string_view first_bytes) {
  RawClient client;
  if (!client.connect(server_->port())) fail("the server takes no connection");
  client.send(first_bytes);
  return client;
}

std::shared_ptr<Exchange> Rig::next_exchange() {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, kPatience, [&] { return !exchanges_.empty(); })) {
    fail("no request came");
  }
  auto exchange = std::move(exchanges_.front());
  exchanges_.pop_front();
  return exchange;
}

void Rig::settle() {
  const auto done = std::make_shared<std::promise<void>>();
  const auto future = done->get_future();
  server_->post([done] { done->set_value(); });
  if (future.wait_for(kPatience) != std::future_status::ready) fail("the server is stuck");
}

bool Rig::ends() { return running_.wait_for(kPatience) == std::future_status::ready; }

std::optional<Response> Rig::screen(const RequestHead& head) {
  if (head.path == "/throw-early") fail("thrown on purpose");
  if (head.path == "/secret") return Response{.status = 401};
  return std::nullopt;
}

void Rig::handle(std::shared_ptr<Exchange> exchange) {
  const std::string& path = exchange->head().path;
  if (path == "/throw") fail("thrown on purpose");
  if (path == "/throw-a-number") throw 7;
  if (path == "/echo") return exchange->respond({.body = exchange->take_body()});
  const std::lock_guard lock(mutex_);
  exchanges_.push_back(std::move(exchange));
  arrived_.notify_one();
}

Response Rig::refusal(const RequestHead& head, int status, const std::string& reason) {
  return {.status = status, .body = head.path + ": " + reason};
}

void Rig::finish(const RequestHead& head, Response& response) {
  if (head.path == "/throw-late") fail("thrown on purpose");
  response.headers.emplace_back("Finished", "yes");
}

Departure::Departure(Exchange& exchange) {
  exchange.on_leave([left = left_] { *left = true; });
}

bool Departure::happens() const {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!has_happened() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return has_happened();
}

std::string get(const std::string& path, const std::string& headers) {
  return "GET " + path + " HTTP/1.1\r\nHost: test\r\n" + headers + "\r\n";
}

std::string post_head(const std::string& path, const std::string& headers) {
  return "POST " + path + " HTTP/1.1\r\nHost: test\r\n" + headers + "\r\n";
}

std::string post(const std::string& path, const std::string& body) {
  return post_head(path, fmt::format("Content-Length: {}\r\n", body.size())) + body;
}

}  // namespace weft::http
