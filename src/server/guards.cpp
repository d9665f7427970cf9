#include "server/guards.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "base/json.h"
#include "server/api/api_error.h"

namespace weft {
namespace {

// Digests are compared, and not keys, so that even the key's length stays hidden.
Sha256 key_digest(std::string_view key) { return sha256(std::as_bytes(std::span(key))); }

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

std::string_view bearer_token(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  if (ascii_lower_case(authorization.substr(0, kScheme.size())) != kScheme) return {};
  return authorization.substr(
      std::min(authorization.find_first_not_of(' ', kScheme.size()), authorization.size()));
}

std::string checked_origin(const std::string& text) {
  if (text == "*") return text;
  std::string origin = ascii_lower_case(text);
  if (origin.ends_with('/')) origin.pop_back();
  const size_t scheme_end = origin.find("://");
  if (scheme_end == 0 || scheme_end == std::string::npos || scheme_end + 3 == origin.size() ||
      origin.find_first_of("/*,", scheme_end + 3) != std::string::npos ||
      !is_visible_ascii(origin)) {
    fail("--allow-origin is '{}', but must be * or like https://example.com:8443", text);
  }
  // Browsers leave out the usual port.
  if ((origin.starts_with("http://") && origin.ends_with(":80")) ||
      (origin.starts_with("https://") && origin.ends_with(":443"))) {
    origin.resize(origin.rfind(':'));
  }
  return origin;
}

// Whether no stranger's DNS can say where this host is.
bool is_address_or_localhost(std::string_view host) {
  if (host.starts_with('[')) return true;
  const std::string_view name = host.substr(0, host.find(':'));
  return name == "localhost" || name.ends_with(".localhost") ||
         name.find_first_not_of("0123456789.") == std::string_view::npos;
}

}  // namespace

KeyGuard::KeyGuard(const std::optional<std::string>& key) {
  if (!key) return;
  if (key->empty()) fail("the API key is empty; give one, or leave it out to serve without");
  if (!is_visible_ascii(*key)) fail("the API key must be ASCII, with no space or line break");
  digest_ = key_digest(*key);
}

void KeyGuard::check(const http::RequestHead& head) const {
  if (!digest_) return;
  for (const std::string_view key : {bearer_token(head.header("authorization").value_or("")),
                                     head.header("x-api-key").value_or("")}) {
    if (equal_in_constant_time(key_digest(key), *digest_)) return;
  }
  throw ApiError(401,
                 "the API key is missing or wrong; send it as 'Authorization: Bearer KEY' or "
                 "'x-api-key: KEY'",
                 "", "invalid_api_key");
}

OriginGuard::OriginGuard(const std::vector<std::string>& allowed, bool is_loopback)
    : is_loopback_(is_loopback) {
  for (const std::string& origin : allowed) allowed_.push_back(checked_origin(origin));
}

bool OriginGuard::is_allowed(std::string_view origin) const {
  return std::ranges::any_of(
      allowed_, [&](const std::string& allowed) { return allowed == "*" || allowed == origin; });
}

bool OriginGuard::is_own(std::string_view origin, std::string_view host) const {
  const std::string own = ascii_lower_case(host);
  if (origin != "http://" + own && origin != "https://" + own) return false;
  // Another site can point its own name at 127.0.0.1, and would then seem to be us.
  return !is_loopback_ || is_address_or_localhost(own);
}

void OriginGuard::check(const http::RequestHead& head) const {
  const std::optional<std::string_view> origin = head.header("origin");
  if (!origin || is_allowed(*origin) || is_own(*origin, head.header("host").value_or(""))) return;
  throw ApiError(403, fmt::format("pages from {} may not use this server; see --allow-origin",
                                  quote_json(*origin)));
}

void OriginGuard::add_headers(const http::RequestHead& head, http::Headers& headers) const {
  if (allowed_.empty()) return;
  headers.emplace_back("Vary", "Origin");
  const std::optional<std::string_view> origin = head.header("origin");
  if (!origin || !is_allowed(*origin)) return;
  headers.emplace_back("Access-Control-Allow-Origin", *origin);
  headers.emplace_back("Access-Control-Expose-Headers", "Retry-After");
  if (head.method != "OPTIONS") return;
  headers.emplace_back("Access-Control-Allow-Methods", "GET, POST");
  headers.emplace_back("Access-Control-Max-Age", "600");
  if (const auto wanted = head.header("access-control-request-headers")) {
    headers.emplace_back("Access-Control-Allow-Headers", *wanted);
  }
}

}  // namespace weft
