#pragma once

#include <memory>
#include <optional>
#include <string>

#include "http/buffered_body.h"
#include "http/exchange.h"
#include "http/server.h"

namespace weft::http {

// The request line with its headers. It also bounds a chunk's header and the trailers.
inline constexpr size_t kMaxHeadBytes = size_t{64} << 10;

struct Refusal {
  int status = 400;
  std::string reason;
};

// What a request asks of the way in which its answer is sent.
struct Delivery {
  bool head_only = false;
  bool knows_chunks = true;  // HTTP/1.0 does not.
  bool keep_open = false;
};

// Parses one request as its bytes come, within a server's limits.
class RequestReader {
 public:
  RequestReader(const ServerOptions& options, std::shared_ptr<ByteCount> buffered_bytes);
  ~RequestReader();

  // Removes what it can use from the front of `input`. A call that completes the head stops there,
  // so that the request can be judged before its body is read. A refusal ends the reading.
  std::optional<Refusal> read(std::string& input);

  bool has_head() const;
  bool is_whole() const;

  const RequestHead& head() const;  // Empty until it is whole.
  Delivery delivery() const;
  bool expects_continue() const;
  BufferedBody take_body();

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace weft::http
