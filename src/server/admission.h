#pragma once

#include <atomic>
#include <memory>

namespace weft {

// Counts the replies that the server has taken on, from a request's arrival to its last token.
// Copies share one count, and any thread may use them.
class Admission {
 public:
  explicit Admission(int capacity) : capacity_(capacity) {}

  int capacity() const { return capacity_; }
  int in_flight() const { return *in_flight_; }

 private:
  friend class Ticket;

  int capacity_;
  std::shared_ptr<std::atomic<int>> in_flight_ = std::make_shared<std::atomic<int>>();
};

// One request's share of that count, which it gives back when it is destroyed.
class Ticket {
 public:
  explicit Ticket(Admission admission) : admission_(std::move(admission)) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() { *admission_.in_flight_ -= replies_; }

  // False, with nothing done, if there is no room for that many.
  bool resize(int replies) {
    const int added = replies - replies_;
    int total = admission_.in_flight();
    do {
      if (total + added > admission_.capacity()) return false;
    } while (!admission_.in_flight_->compare_exchange_weak(total, total + added));
    replies_ = replies;
    return true;
  }

 private:
  Admission admission_;
  int replies_ = 0;
};

}  // namespace weft
