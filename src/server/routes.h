#pragma once

#include <ctime>

#include "server/guards.h"
#include "server/service.h"

namespace weft {

// Says who may ask what, and passes each request to whatever answers it.
class Routes : public http::Handler {
 public:
  // The service must outlive it.
  Routes(Service& service, const KeyGuard& key, OriginGuard origins);

  std::optional<http::Response> screen(const http::RequestHead& head) override;
  void handle(std::shared_ptr<http::Exchange> exchange) override;
  http::Response refusal(const http::RequestHead& head, int status,
                         const std::string& reason) override;
  void finish(const http::RequestHead& head, http::Response& response) override;

 private:
  using Get = std::function<http::Response()>;
  using Post = std::function<void(std::shared_ptr<http::Exchange>)>;

  // Each is null if the path has no such route.
  Get find_get(std::string_view path);
  Post find_post(std::string_view path);

  std::string describe_model() const;

  Service& service_;
  KeyGuard key_;
  OriginGuard origins_;
  std::time_t started_ = std::time(nullptr);
};

}  // namespace weft
