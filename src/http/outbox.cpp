#include "http/outbox.h"

namespace weft::http {

class Outbox::Sender final : public Exchange {
 public:
  Sender(std::shared_ptr<Outbox> outbox, RequestHead head, BufferedBody body)
      : outbox_(std::move(outbox)), head_(std::move(head)), body_(std::move(body)) {}
  ~Sender() override { outbox_->abandon(); }

  const RequestHead& head() const override { return head_; }
  std::string take_body() override { return body_.take(); }

  void respond(Response response) override { outbox_->begin(std::move(response), std::nullopt); }
  void begin_stream(Response response, std::string keep_alive) override {
    outbox_->begin(std::move(response), std::move(keep_alive));
  }
  void write(std::string piece) override { outbox_->append(piece, Stage::kStreaming); }
  void end_stream(std::string last_piece) override { outbox_->append(last_piece, Stage::kWhole); }
  void on_leave(std::function<void()> callback) override { outbox_->on_leave(std::move(callback)); }

 private:
  const std::shared_ptr<Outbox> outbox_;
  const RequestHead head_;
  BufferedBody body_;
};

Outbox::Outbox(PostTask post, std::function<void()> on_contents)
    : post_(std::move(post)), on_contents_(std::move(on_contents)) {}

std::shared_ptr<Exchange> Outbox::make_exchange(std::shared_ptr<Outbox> outbox, RequestHead head,
                                                BufferedBody body) {
  return std::make_shared<Sender>(std::move(outbox), std::move(head), std::move(body));
}

Outbox::Contents Outbox::collect() {
  const std::lock_guard lock(mutex_);
  announced_ = false;
  return std::exchange(contents_, {});
}

void Outbox::close() {
  // The callback may own the exchange, whose destructor takes the lock.
  std::function<void()> callback;
  {
    const std::lock_guard lock(mutex_);
    callback.swap(on_leave_);
    contents_ = {};
    if (stage_ == Stage::kWhole) return;
    stage_ = Stage::kCutShort;
  }
  if (callback) post_(std::move(callback));
}

void Outbox::begin(Response response, std::optional<std::string> keep_alive) {
  std::unique_lock lock(mutex_);
  if (stage_ != Stage::kUnanswered) return;
  stage_ = keep_alive ? Stage::kStreaming : Stage::kWhole;
  contents_.response = std::move(response);
  contents_.keep_alive = std::move(keep_alive);
  announce(lock);
}

void Outbox::append(std::string_view piece, Stage next) {
  std::unique_lock lock(mutex_);
  if (stage_ != Stage::kStreaming) return;
  stage_ = next;
  contents_.pieces += piece;
  announce(lock);
}

void Outbox::abandon() {
  std::unique_lock lock(mutex_);
  if (stage_ == Stage::kWhole || stage_ == Stage::kCutShort) return;
  contents_.abandoned = true;
  announce(lock);
}

void Outbox::on_leave(std::function<void()> callback) {
  std::unique_lock lock(mutex_);
  if (stage_ == Stage::kCutShort) {
    lock.unlock();
    if (callback) post_(std::move(callback));
  } else if (stage_ != Stage::kWhole) {
    on_leave_.swap(callback);
  }
}

void Outbox::announce(std::unique_lock<std::mutex>& lock) {
  contents_.whole = stage_ == Stage::kWhole;
  if (std::exchange(announced_, true)) return;
  lock.unlock();
  post_(on_contents_);
}

}  // namespace weft::http
