#pragma once

#include <string>
#include <string_view>

namespace weft {

// Only A to Z change, whatever the locale.
std::string ascii_lower_case(std::string_view text);

// Each CR LF, and each CR alone, becomes LF.
std::string with_line_feeds(std::string_view text);

// As in a URL. A % without two hexadecimal digits stays as it is.
std::string percent_decoded(std::string_view text);

}  // namespace weft
