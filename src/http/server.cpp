#include "http/server.h"

#include <sys/resource.h>

#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <mutex>
#include <unordered_set>

#include "base/error.h"
#include "base/log.h"
#include "http/connection.h"
#include "http/listener.h"

namespace weft::http {
namespace {

// Connections past the limit that are being told so. More wait in the backlog.
constexpr size_t kMaxTurnedAway = 256;
// For the model's files, the disk cache and the like.
constexpr size_t kOtherFiles = 256;

ServerOptions checked(const ServerOptions& options) {
  in_range("max_connections", options.max_connections, 1, 1 << 20);
  for (const auto& [name, seconds] :
       {std::pair("idle_seconds", options.idle_seconds),
        std::pair("keep_alive_seconds", options.keep_alive_seconds)}) {
    if (!(seconds > 0)) fail("{} is {}, but must be above 0", name, seconds);
  }
  return options;
}

// The usual soft limit of 1,024 is less than the default number of connections needs.
void allow_open_files(rlim_t wanted) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

// The way into the event loop for exchanges, which may outlive it.
class LoopDoor {
 public:
  explicit LoopDoor(boost::asio::io_context& loop) : loop_(&loop) {}

  void post(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    if (loop_) boost::asio::post(*loop_, std::move(task));
  }

  void shut() {
    const std::lock_guard lock(mutex_);
    loop_ = nullptr;
  }

 private:
  std::mutex mutex_;
  boost::asio::io_context* loop_;
};

class Server::Impl {
 public:
  explicit Impl(const ServerOptions& options) : listener_(loop_, options.host, options.port) {
    context_.options = options;
    context_.post = [door = door_](std::function<void()> task) { door->post(std::move(task)); };
    context_.on_closed = [this](const std::shared_ptr<Connection>& connection) {
      admitted_.erase(connection);
      turned_away_.erase(connection);
      stop_if_drained();
    };
  }
  ~Impl() { door_->shut(); }

  const Listener& listener() const { return listener_; }
  void post(std::function<void()> task) { door_->post(std::move(task)); }
  void on_signal(std::function<void()> callback) { on_signal_ = std::move(callback); }

  void run(Handler& handler, const std::function<void()>& on_listening) {
    context_.handler = &handler;
    allow_open_files(context_.options.max_connections + kMaxTurnedAway + kOtherFiles);
    if (on_signal_) {
      signals_.emplace(loop_, SIGTERM, SIGINT);
      await_signal();
    }
    listener_.start([this] { return turned_away_.size() < kMaxTurnedAway; },
                    [this](Listener::Socket socket) { open_connection(std::move(socket)); });
    if (on_listening) on_listening();

    while (!loop_.stopped()) {
      try {
        loop_.run();
      } catch (const std::exception& error) {
        log::warn(fmt::format("a task of the server failed: {}", error.what()));
      } catch (...) {
        log::warn("a task of the server failed");
      }
    }
  }

  void drain(Clock::time_point deadline) {
    if (drain_deadline_ && *drain_deadline_ <= deadline) return;
    drain_deadline_ = deadline;
    listener_.stop();
    drain_timer_.expires_at(deadline);
    drain_timer_.async_wait([this](boost::system::error_code cancelled) {
      if (cancelled) return;
      for (const auto& connection : connections()) connection->close();
    });
    for (const auto& connection : connections()) connection->drain();
    stop_if_drained();
  }

 private:
  using Connections = std::unordered_set<std::shared_ptr<Connection>>;

  void open_connection(Listener::Socket socket) {
    const bool admit = std::ssize(admitted_) < context_.options.max_connections;
    const auto connection = std::make_shared<Connection>(context_, std::move(socket), admit);
    (admit ? admitted_ : turned_away_).insert(connection);
    connection->start();
  }

  // A copy, since a connection that closes leaves its set.
  Connections connections() const {
    Connections all = admitted_;
    all.insert(turned_away_.begin(), turned_away_.end());
    return all;
  }

  void await_signal() {
    signals_->async_wait([this](boost::system::error_code cancelled, int) {
      if (cancelled || !signals_) return;
      await_signal();
      on_signal_();
    });
  }

  // The loop then runs out of work, once the tasks that were already posted have run.
  void stop_if_drained() {
    if (!drain_deadline_ || !admitted_.empty() || !turned_away_.empty()) return;
    drain_timer_.cancel();
    signals_.reset();
  }

  Connection::Context context_;
  boost::asio::io_context loop_{1};
  const std::shared_ptr<LoopDoor> door_ = std::make_shared<LoopDoor>(loop_);
  Listener listener_;
  Connections admitted_;
  Connections turned_away_;

  std::function<void()> on_signal_;
  std::optional<boost::asio::signal_set> signals_;
  std::optional<Clock::time_point> drain_deadline_;
  boost::asio::steady_timer drain_timer_{loop_};
};

Server::Server(const ServerOptions& options) : impl_(std::make_unique<Impl>(checked(options))) {}

Server::~Server() = default;

int Server::port() const { return impl_->listener().port(); }

std::string Server::url() const { return impl_->listener().url(); }

bool Server::is_loopback() const { return impl_->listener().is_loopback(); }

void Server::run(Handler& handler, const std::function<void()>& on_listening) {
  impl_->run(handler, on_listening);
}

void Server::post(std::function<void()> task) { impl_->post(std::move(task)); }

void Server::drain(double seconds) {
  post([impl = impl_.get(), deadline = after(Clock::now(), seconds)] { impl->drain(deadline); });
}

void Server::on_signal(std::function<void()> callback) { impl_->on_signal(std::move(callback)); }

}  // namespace weft::http
