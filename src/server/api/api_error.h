#pragma once

#include <string>
#include <utility>

#include "weft/error.h"

namespace weft {

// A refusal, with what an API's error shape needs. Any other Error is a plain 400.
struct ApiError : Error {
  ApiError(int http_status, const std::string& message, std::string field = {},
           std::string error_code = {})
      : Error(message), status(http_status), param(std::move(field)), code(std::move(error_code)) {}

  int status;
  std::string param;  // The field at fault, if it is one.
  std::string code;   // OpenAI's word for it, such as context_length_exceeded.
};

}  // namespace weft
