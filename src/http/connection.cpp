#include "http/connection.h"

#include <fmt/core.h>

#include "base/log.h"
#include "http/response_writer.h"

namespace weft::http {
namespace {

using ErrorCode = boost::system::error_code;

// How long a client that is not being served may stay silent.
constexpr double kLingerSeconds = 2;

}  // namespace

Connection::Connection(const Context& context, boost::asio::ip::tcp::socket socket, bool admitted)
    : context_(context),
      socket_(std::move(socket)),
      timer_(socket_.get_executor()),
      admitted_(admitted),
      last_request_(!admitted) {}

// Makes a callback for the event loop. Whatever goes wrong in it ends this connection alone.
template <class Step>
auto Connection::guarded(Step step) {
  return [this, weak = weak_from_this(), step = std::move(step)](auto... results) {
    const auto self = weak.lock();
    if (!self || stage_ == Stage::kClosed) return;
    try {
      step(results...);
      send();
      watch_deadline();
    } catch (const std::exception& error) {
      log::warn(fmt::format("a connection was dropped after an internal error: {}", error.what()));
      close();
    } catch (...) {
      log::warn("a connection was dropped after an internal error");
      close();
    }
  };
}

void Connection::start() {
  guarded([this] {
    ErrorCode ignored;  // The first read reports a client that has already left.
    std::ignore = socket_.set_option(boost::asio::ip::tcp::no_delay(true), ignored);
    receive();
  })();
}

void Connection::drain() {
  last_request_ = true;
  ErrorCode ignored;
  if (stage_ == Stage::kIdle && socket_.available(ignored) == 0) close();
}

void Connection::close() {
  if (stage_ == Stage::kClosed) return;
  enter(Stage::kClosed);
  ErrorCode ignored;
  std::ignore = socket_.close(ignored);
  timer_.cancel();
  context_.on_closed(shared_from_this());
  end_exchange();
}

void Connection::enter(Stage stage) {
  stage_ = stage;
  stage_began_ = Clock::now();
}

// The end of input counts as leaving: it cannot be told from a half-close without writing.
void Connection::receive() {
  socket_.async_read_some(boost::asio::buffer(received_),
                          guarded([this, keep = shared_from_this()](ErrorCode error, size_t size) {
                            if (error) return close();
                            on_received({received_.data(), size});
                            if (stage_ != Stage::kClosed) receive();
                          }));
}

void Connection::on_received(std::string_view bytes) {
  last_received_ = Clock::now();
  if (discarding_input_) return;
  input_ += bytes;
  if (stage_ == Stage::kIdle || stage_ == Stage::kReading) return read_request();
  // To stop reading would hide the client's leaving. It sends the lost requests again (RFC 9112,
  // section 9.3.2).
  if (input_.size() > kMaxHeadBytes) discarding_input_ = true;
}

void Connection::read_request() {
  if (stage_ == Stage::kIdle) {
    input_.erase(0, input_.find_first_not_of("\r\n"));  // Some clients end a body with these.
    if (input_.empty()) return;
    request_.emplace(context_.options, context_.buffered_bytes);
    enter(Stage::kReading);
  }
  try {
    if (!request_->has_head()) {
      if (const auto refusal = request_->read(input_)) return refuse(*refusal);
      if (!request_->has_head() || !screen_request()) return;
    }
    if (const auto refusal = request_->read(input_)) return refuse(*refusal);
    if (request_->is_whole()) hand_over_request();
  } catch (const std::exception& error) {
    fail_request(error.what());
  }
}

bool Connection::screen_request() {
  if (!admitted_) {
    refuse(
        {429, fmt::format("the server has reached its limit of {} connections; try again shortly",
                          context_.options.max_connections)});
    return false;
  }
  if (auto response = context_.handler->screen(request_->head())) {
    respond(std::move(*response));
    return false;
  }
  if (request_->expects_continue() && !request_->is_whole()) queued_ += kContinue;
  return true;
}

void Connection::hand_over_request() {
  enter(Stage::kAnswering);
  outbox_ = std::make_shared<Outbox>(context_.post, guarded([this] { collect_answer(); }));
  context_.handler->handle(Outbox::make_exchange(outbox_, request_->head(), request_->take_body()));
}

void Connection::collect_answer() {
  if (!outbox_) return;
  Outbox::Contents contents = outbox_->collect();
  if (contents.response && !contents.keep_alive) return respond(std::move(*contents.response));

  // Only what was there before counts, so one large piece does not drop a client that keeps up.
  if (unsent_bytes() > context_.options.max_unread_bytes) {
    log::info(fmt::format("a client was dropped with over {} bytes of its stream unread",
                          context_.options.max_unread_bytes));
    return close();
  }
  if (contents.response) {
    begin_stream(std::move(*contents.response), std::move(*contents.keep_alive));
  }
  write_stream_piece(contents.pieces, delivery_, queued_);
  if (contents.whole) {
    write_stream_end(delivery_, queued_);
    enter(Stage::kSending);
    end_exchange();
  } else if (contents.abandoned) {
    fail_request("its handler left it unanswered");
  }
}

void Connection::refuse(const Refusal& refusal) {
  discarding_input_ = true;
  respond(context_.handler->refusal(request_->head(), refusal.status, refusal.reason));
}

void Connection::fail_request(std::string_view cause) {
  log::warn(fmt::format("a request failed: {}", cause));
  if (keep_alive_) return close();  // A stream without its last chunk shows that it was cut.
  refuse({500, "the server failed to answer; its log has the cause"});
}

void Connection::respond(Response response) {
  context_.handler->finish(request_->head(), response);
  if (!request_->is_whole()) discarding_input_ = true;
  delivery_ = request_->delivery();
  if (last_request_ || discarding_input_) delivery_.keep_open = false;
  write_response(response, delivery_, queued_);
  enter(Stage::kSending);
  end_exchange();
}

void Connection::begin_stream(Response response, std::string keep_alive) {
  context_.handler->finish(request_->head(), response);
  delivery_ = request_->delivery();
  if (last_request_ || discarding_input_ || !delivery_.knows_chunks) delivery_.keep_open = false;
  write_stream_start(response, delivery_, queued_);
  keep_alive_ = std::move(keep_alive);
}

void Connection::end_exchange() {
  request_.reset();
  keep_alive_.reset();
  if (const auto outbox = std::exchange(outbox_, nullptr)) outbox->close();
}

void Connection::send() {
  if (stage_ == Stage::kClosed || writing_) return;
  if (sent_ == sending_.size()) {
    std::exchange(queued_, {}).swap(sending_);  // Also frees the last answer's memory.
    sent_ = 0;
  }
  if (sending_.empty()) {
    if (stage_ != Stage::kSending) return;
    on_answer_sent();
    return send();
  }
  writing_ = true;
  last_sent_ = Clock::now();
  socket_.async_write_some(boost::asio::buffer(sending_) + sent_,
                           guarded([this, keep = shared_from_this()](ErrorCode error, size_t size) {
                             writing_ = false;
                             sent_ += size;
                             if (error) close();
                           }));
}

void Connection::on_answer_sent() {
  if (delivery_.keep_open && !last_request_ && !discarding_input_) {
    enter(Stage::kIdle);
    return read_request();
  }
  if (!discarding_input_ && input_.empty()) return close();
  ErrorCode ignored;
  std::ignore = socket_.shutdown(boost::asio::socket_base::shutdown_send, ignored);
  discarding_input_ = true;
  enter(Stage::kLingering);
}

Clock::time_point Connection::deadline() const {
  const ServerOptions& options = context_.options;
  switch (stage_) {
    case Stage::kIdle:
    case Stage::kReading:
      return after(stage_began_, admitted_ ? options.idle_seconds : kLingerSeconds);
    case Stage::kAnswering:
    case Stage::kSending:
      if (writing_) return after(last_sent_, options.idle_seconds);
      if (keep_alive_) return after(last_sent_, options.keep_alive_seconds);
      break;
    case Stage::kLingering:
      return std::min(after(std::max(stage_began_, last_received_), kLingerSeconds),
                      after(stage_began_, options.idle_seconds));
    case Stage::kClosed: break;
  }
  return Clock::time_point::max();
}

// Most steps put the deadline off. The timer is then left to ring early, which saves a system call
// for each token.
void Connection::watch_deadline() {
  const Clock::time_point due = deadline();
  if (due >= timer_set_for_) return;
  timer_set_for_ = due;
  timer_.expires_at(due);
  timer_.async_wait(guarded([this](ErrorCode cancelled) {
    if (cancelled) return;
    timer_set_for_ = Clock::time_point::max();
    if (Clock::now() >= deadline()) on_deadline();
  }));
}

void Connection::on_deadline() {
  if (stage_ == Stage::kReading && admitted_) {
    refuse({400, fmt::format("the request did not arrive whole within {} seconds",
                             context_.options.idle_seconds)});
  } else if (keep_alive_ && !writing_) {
    write_stream_piece(*keep_alive_, delivery_, queued_);
    last_sent_ = Clock::now();
  } else {
    close();
  }
}

}  // namespace weft::http
