#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "formats/hub/settings.h"

namespace weft::hub {

// Where the body of a successful reply goes. What these throw passes through Http::get unchanged.
struct Receiver {
  // `offset` is the place of `bytes` in the whole resource. A server may ignore a request to
  // resume, and then it starts at 0.
  std::function<void(uint64_t offset, std::string_view bytes)> on_bytes;
  std::function<void()> on_tick;  // At least about once a second, bytes or not.
};

struct Reply {
  long status = 0;                             // 0 if no server answered.
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string origin;  // Who was asked last. Unlike a whole URL, it holds no secret.
  std::string fault;   // Why the exchange broke off, if it did.
  bool fault_may_pass = false;

  std::string_view header(const std::string& name) const;
};

// GET over HTTP or HTTPS, keeping connections open. The token goes only to the endpoint's own
// scheme, host and port, and an HTTPS endpoint is never left for plain HTTP.
class Http {
 public:
  explicit Http(NetworkSettings settings);
  Http(const Http&) = delete;
  ~Http();

  // Asks for the bytes from `offset` on, and follows redirects.
  Reply get(std::string url, uint64_t offset, const Receiver& receiver);

  const NetworkSettings& settings() const { return settings_; }
  const std::string& own_origin() const { return own_origin_; }

 private:
  Reply get_once(const std::string& url, uint64_t offset, const Receiver& receiver);

  NetworkSettings settings_;
  std::string own_origin_;
  void* curl_ = nullptr;
};

// Percent-encodes everything but slashes and the characters that URLs leave alone.
std::string escape_path(std::string_view path);

}  // namespace weft::hub
