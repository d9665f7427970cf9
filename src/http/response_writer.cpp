#include "http/response_writer.h"

#include <fmt/core.h>

#include <boost/beast/http/status.hpp>
#include <ctime>

namespace weft::http {
namespace {

// Control characters become spaces, so that text from a client cannot add a header.
void write_header(std::string_view name, std::string_view value, std::string& out) {
  for (const char c : fmt::format("{}: {}", name, value)) {
    out += static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? ' ' : c;
  }
  out += "\r\n";
}

std::string current_date() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  char text[40];
  return {text, std::strftime(text, sizeof text, "%a, %d %b %Y %T GMT", gmtime_r(&now, &parts))};
}

bool may_have_body(const Response& response) {
  return response.status != 204 && response.status != 304;
}

void write_common_head(const Response& response, Delivery delivery, std::string& out) {
  const auto phrase =
      boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(response.status));
  out += fmt::format("HTTP/1.1 {} {}\r\n", response.status, std::string(phrase));
  write_header("Date", current_date(), out);
  write_header("Connection", delivery.keep_open ? "keep-alive" : "close", out);
  if (may_have_body(response) && !response.content_type.empty()) {
    write_header("Content-Type", response.content_type, out);
  }
  for (const auto& [name, value] : response.headers) write_header(name, value, out);
}

}  // namespace

void write_response(const Response& response, Delivery delivery, std::string& out) {
  write_common_head(response, delivery, out);
  const bool has_body = may_have_body(response);
  if (has_body) write_header("Content-Length", std::to_string(response.body.size()), out);
  out += "\r\n";
  if (has_body && !delivery.head_only) out += response.body;
}

void write_stream_start(const Response& response, Delivery delivery, std::string& out) {
  write_common_head(response, delivery, out);
  if (delivery.knows_chunks) write_header("Transfer-Encoding", "chunked", out);
  out += "\r\n";
  write_stream_piece(response.body, delivery, out);
}

void write_stream_piece(std::string_view piece, Delivery delivery, std::string& out) {
  if (piece.empty() || delivery.head_only) return;  // An empty chunk would end the stream.
  if (delivery.knows_chunks) out += fmt::format("{:x}\r\n", piece.size());
  out += piece;
  if (delivery.knows_chunks) out += "\r\n";
}

void write_stream_end(Delivery delivery, std::string& out) {
  if (delivery.knows_chunks && !delivery.head_only) out += "0\r\n\r\n";
}

}  // namespace weft::http
