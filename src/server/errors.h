#pragma once

#include "http/exchange.h"
#include "server/api/api_error.h"

namespace weft {

// In the shape of the API that the request speaks.
http::Response error_response(const http::RequestHead& head, const ApiError& error);

// What to tell a client of the exception that is being handled. A fault of ours is also logged.
ApiError current_error();

}  // namespace weft
