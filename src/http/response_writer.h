#pragma once

#include <string>
#include <string_view>

#include "http/exchange.h"
#include "http/request_reader.h"

// An answer as it goes on the wire. Each function appends to `out`.
namespace weft::http {

inline constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

void write_response(const Response& response, Delivery delivery, std::string& out);

void write_stream_start(const Response& response, Delivery delivery, std::string& out);
void write_stream_piece(std::string_view piece, Delivery delivery, std::string& out);
void write_stream_end(Delivery delivery, std::string& out);

}  // namespace weft::http
