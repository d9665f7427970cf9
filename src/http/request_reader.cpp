#include "http/request_reader.h"

#include <fmt/core.h>

#include <boost/beast/http/basic_parser.hpp>
#include <limits>

#include "base/ascii.h"

namespace weft::http {
namespace {

namespace beast = boost::beast;

// A proxy may send the whole URL.
std::string path_of(std::string_view target) {
  target = target.substr(0, target.find('?'));
  if (target.starts_with("http://") || target.starts_with("https://")) {
    const size_t slash = target.find('/', target.find("//") + 2);
    target = slash == std::string_view::npos ? "/" : target.substr(slash);
  }
  return std::string(target);
}

}  // namespace

class RequestReader::Parser final : public beast::http::basic_parser<true> {
 public:
  Parser(const ServerOptions& options, std::shared_ptr<ByteCount> buffered_bytes)
      : body(std::move(buffered_bytes)), options_(options) {
    // Beast's limits apply to each call, not to a request, and its errors name no figure.
    header_limit(std::numeric_limits<uint32_t>::max());
    body_limit(std::numeric_limits<uint64_t>::max());
  }

  std::optional<Refusal> read(std::string& input) {
    const bool had_head = is_header_done();
    beast::error_code error;
    size_t used = 0;
    while (used < input.size() && !error && !refusal_ && !is_done() &&
           is_header_done() == had_head) {
      used += put(boost::asio::buffer(input) + used, error);
    }
    input.erase(0, used);

    const bool needs_more = error == beast::http::error::need_more;
    if (error && !needs_more) refuse(400, "the request is not valid HTTP/1.1: " + error.message());
    if (!had_head) head_bytes_ += used;
    if ((had_head ? 0 : head_bytes_) + (needs_more ? input.size() : 0) > kMaxHeadBytes) {
      refuse(400, fmt::format("the request's headers are over {} bytes", kMaxHeadBytes));
    }
    return refusal_;
  }

  RequestHead head;
  BufferedBody body;
  Delivery delivery;

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  void refuse(int status, std::string reason) {
    if (!refusal_) refusal_ = Refusal{status, std::move(reason)};
  }

  bool has_room_for(uint64_t bytes) {
    if (bytes > options_.max_body_bytes - body.size()) {
      refuse(413, fmt::format("the request's body is over the limit of {} bytes",
                              options_.max_body_bytes));
    } else if (body.total() + bytes > options_.max_buffered_bytes) {
      refuse(429, fmt::format("the requests that wait to be read fill the limit of {} bytes; "
                              "try again shortly",
                              options_.max_buffered_bytes));
    }
    return !refusal_;
  }

  void on_request_impl(beast::http::verb verb, Text method, Text target, int version,
                       Code&) override {
    delivery.head_only = verb == beast::http::verb::head;
    delivery.knows_chunks = version >= 11;
    partial_head_.method = delivery.head_only ? "GET" : std::string(method);
    partial_head_.path = path_of({target.data(), target.size()});
  }

  void on_field_impl(beast::http::field field, Text name, Text value, Code&) override {
    if (is_header_done()) return;  // A trailer comes after the request has been screened.
    // Beast would take such a body for the next request.
    if (field == beast::http::field::transfer_encoding && !beast::iequals(value, "chunked")) {
      refuse(400, "the only Transfer-Encoding that is supported is chunked");
    }
    partial_head_.headers.emplace_back(ascii_lower_case({name.data(), name.size()}),
                                       std::string(value));
  }

  void on_header_impl(Code&) override {
    head = std::move(partial_head_);
    delivery.keep_open = keep_alive();
    if (const uint64_t declared = content_length().value_or(0)) has_room_for(declared);
  }

  size_t on_body_impl(Text bytes, Code&) override {
    if (has_room_for(bytes.size())) body.append({bytes.data(), bytes.size()});
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t, Text bytes, Code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, Text, int, Code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Code&) override {}
  void on_chunk_header_impl(uint64_t, Text, Code&) override {}
  void on_finish_impl(Code&) override {}

  const ServerOptions& options_;
  RequestHead partial_head_;
  size_t head_bytes_ = 0;
  std::optional<Refusal> refusal_;
};

RequestReader::RequestReader(const ServerOptions& options,
                             std::shared_ptr<ByteCount> buffered_bytes)
    : parser_(std::make_unique<Parser>(options, std::move(buffered_bytes))) {}

RequestReader::~RequestReader() = default;

std::optional<Refusal> RequestReader::read(std::string& input) { return parser_->read(input); }

bool RequestReader::has_head() const { return parser_->is_header_done(); }

bool RequestReader::is_whole() const { return parser_->is_done(); }

const RequestHead& RequestReader::head() const { return parser_->head; }

Delivery RequestReader::delivery() const { return parser_->delivery; }

bool RequestReader::expects_continue() const {
  return delivery().knows_chunks &&
         ascii_lower_case(head().header("expect").value_or("")) == "100-continue";
}

BufferedBody RequestReader::take_body() { return std::move(parser_->body); }

}  // namespace weft::http
