#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/sha256.h"
#include "http/exchange.h"

namespace weft {

class KeyGuard {
 public:
  // With no key, all may pass. Throws Error for a key that no client could send.
  explicit KeyGuard(const std::optional<std::string>& key);

  // Throws ApiError unless the request has the key. Its time tells nothing of the key.
  void check(const http::RequestHead& head) const;

 private:
  std::optional<Sha256> digest_;
};

// Keeps the pages of other sites from using a visitor's way to the server.
class OriginGuard {
 public:
  // `allowed` may hold "*". Throws Error for anything else that is not an origin.
  OriginGuard(const std::vector<std::string>& allowed, bool is_loopback);

  // Throws ApiError for a request from a page that is neither allowed nor our own.
  void check(const http::RequestHead& head) const;
  // What a browser needs before it lets an allowed page send a request or read its answer.
  void add_headers(const http::RequestHead& head, http::Headers& headers) const;

 private:
  bool is_allowed(std::string_view origin) const;
  bool is_own(std::string_view origin, std::string_view host) const;

  std::vector<std::string> allowed_;
  bool is_loopback_;
};

}  // namespace weft
