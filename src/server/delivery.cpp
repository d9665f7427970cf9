#include "server/delivery.h"

#include <fmt/core.h>

#include "server/errors.h"

namespace weft {
namespace {

// A log probability takes about a hundred bytes of JSON, which must all be in memory at once.
constexpr size_t kMostWholeEntries = size_t{1} << 20;
constexpr size_t kQuickEntries = 2048;

size_t count_entries(const std::vector<Token>& tokens) {
  size_t entries = tokens.size();
  for (const Token& token : tokens) entries += token.likeliest.size();
  return entries;
}

class StreamRecipient : public Recipient, public std::enable_shared_from_this<StreamRecipient> {
 public:
  explicit StreamRecipient(Delivery delivery) : to_(std::move(delivery)), unfinished_(to_.replies) {
    http::Response response;
    response.content_type = "text/event-stream";
    response.body = to_.writer->begin();
    response.headers.emplace_back("Cache-Control", "no-cache");
    response.headers.emplace_back("X-Accel-Buffering", "no");  // Or nginx holds the tokens back.
    to_.client->exchange().begin_stream(std::move(response), to_.writer->keep_alive());
  }

  bool has_left() const override { return to_.client->has_left(); }

  Task take(ReplyUpdate update) override {
    if (update.finish != FinishReason::None) to_.client->hold(--unfinished_);
    return [self = shared_from_this(), update = std::move(update), is_last = unfinished_ == 0] {
      self->send(update, is_last);
    };
  }

 private:
  void send(const ReplyUpdate& update, bool is_last) {
    if (has_left()) return;
    http::Exchange& exchange = to_.client->exchange();
    try {
      if (update.finish == FinishReason::Failed) throw ApiError(to_.failure_status, update.error);
      std::string events = to_.writer->update(update);
      if (is_last) {
        exchange.end_stream(events + to_.writer->end());
      } else if (!events.empty()) {
        exchange.write(std::move(events));
      }
    } catch (const std::exception&) {
      to_.client->dismiss();
      exchange.end_stream(to_.writer->fail(current_error()));
    }
  }

  Delivery to_;
  int unfinished_;
};

class WholeRecipient : public Recipient, public std::enable_shared_from_this<WholeRecipient> {
 public:
  WholeRecipient(Delivery delivery, Executor slow)
      : to_(std::move(delivery)),
        slow_(std::move(slow)),
        replies_(to_.replies),
        unfinished_(to_.replies) {}

  bool has_left() const override { return to_.client->has_left(); }

  Task take(ReplyUpdate update) override {
    if (update.finish != FinishReason::None) to_.client->hold(--unfinished_);
    if (!has_left()) keep(std::move(update));
    if (unfinished_ > 0 || (has_left() && !error_)) return nullptr;
    Task task = [self = shared_from_this()] { self->send(); };
    if (entries_ <= kQuickEntries) return task;
    slow_(std::move(task));
    return nullptr;
  }

 private:
  void keep(ReplyUpdate update) {
    entries_ += count_entries(update.tokens) + count_entries(update.scored);
    if (update.finish == FinishReason::Failed) {
      error_.emplace(to_.failure_status, update.error);
    } else if (entries_ > kMostWholeEntries) {
      error_.emplace(400, fmt::format("the answer has more than {} tokens and log probabilities; "
                                      "stream it, or ask for fewer",
                                      kMostWholeEntries));
    }
    if (error_) return to_.client->dismiss();
    ReplyUpdate& reply = replies_[update.index];
    append(reply, std::move(update));
  }

  void send() {
    if (error_) return to_.client->refuse(*error_);
    try {
      to_.client->answer(to_.writer->whole(replies_));
    } catch (const std::exception&) {
      to_.client->refuse(current_error());
    }
  }

  Delivery to_;
  Executor slow_;
  std::vector<ReplyUpdate> replies_;
  int unfinished_;
  size_t entries_ = 0;
  std::optional<ApiError> error_;
};

}  // namespace

std::shared_ptr<Recipient> deliver_as_stream(Delivery delivery) {
  return std::make_shared<StreamRecipient>(std::move(delivery));
}

std::shared_ptr<Recipient> deliver_whole(Delivery delivery, Executor slow) {
  return std::make_shared<WholeRecipient>(std::move(delivery), std::move(slow));
}

}  // namespace weft
