#include "formats/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cctype>
#include <exception>
#include <memory>

#include "base/ascii.h"
#include "base/error.h"

namespace weft::hub {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxRedirects = 10;
constexpr long kMaxConnectSeconds = 10;
constexpr size_t kMaxIgnoredBytes = 1 << 20;

// "https://host:443", or nothing for what is not an HTTP URL. This is the parser that makes the
// connection, so the two cannot disagree about the host.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    std::string copy = text ? text : "";
    curl_free(text);
    return copy;
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return "";
  return scheme + "://" + part(CURLUPART_HOST) + ":" + part(CURLUPART_PORT);
}

bool may_pass(CURLcode code) {
  constexpr CURLcode kPassing[] = {CURLE_COULDNT_RESOLVE_PROXY,
                                   CURLE_COULDNT_RESOLVE_HOST,
                                   CURLE_COULDNT_CONNECT,
                                   CURLE_OPERATION_TIMEDOUT,
                                   CURLE_SSL_CONNECT_ERROR,
                                   CURLE_PARTIAL_FILE,
                                   CURLE_GOT_NOTHING,
                                   CURLE_SEND_ERROR,
                                   CURLE_RECV_ERROR,
                                   CURLE_HTTP2,
                                   CURLE_HTTP2_STREAM};
  return std::ranges::count(kPassing, code) > 0;
}

// One request and its reply, as libcurl's callbacks see it.
struct Exchange {
  CURL* curl;
  const Receiver& receiver;
  uint64_t wanted_offset;
  std::chrono::seconds stall_limit;
  Reply reply;
  uint64_t received = 0;
  Clock::time_point last_heard = Clock::now();
  std::exception_ptr thrown;

  // Each step returns false to end the exchange.
  bool take_header(std::string_view line) {
    last_heard = Clock::now();
    if (line.starts_with("HTTP/")) reply.headers.clear();
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) return true;
    const std::string name = ascii_lower_case(line.substr(0, colon));
    std::string value(line.substr(colon + 1));
    value.erase(0, value.find_first_not_of(" \t"));
    value.erase(value.find_last_not_of(" \t\r\n") + 1);
    std::string& stored = reply.headers[name];
    stored += stored.empty() ? value : ", " + value;
    return true;
  }

  bool take_body(std::string_view bytes) {
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
    if (reply.status == 206 && received == 0 &&
        !reply.header("content-range").starts_with(fmt::format("bytes {}-", wanted_offset))) {
      return give_up("it sent another part of the file than was asked for");
    }
    if (reply.status == 200 || reply.status == 206) {
      receiver.on_bytes((reply.status == 206 ? wanted_offset : 0) + received, bytes);
    } else if (received > kMaxIgnoredBytes) {
      return give_up(fmt::format("it sent HTTP {} with an overlong body", reply.status));
    }
    received += bytes.size();
    last_heard = Clock::now();
    return true;
  }

  bool tick() {
    // Time that the receiver takes is not the server's silence.
    const Clock::time_point before = Clock::now();
    if (receiver.on_tick) receiver.on_tick();
    last_heard += Clock::now() - before;
    if (Clock::now() - last_heard < stall_limit) return true;
    reply.fault_may_pass = true;
    return give_up(fmt::format("it sent nothing for {} s", stall_limit.count()));
  }

  bool give_up(std::string why) {
    reply.fault = std::move(why);
    return false;
  }

  // An exception must not unwind through libcurl, which is C.
  template <class Step>
  static bool run(void* self, Step step) {
    Exchange& exchange = *static_cast<Exchange*>(self);
    try {
      return !exchange.thrown && step(exchange);
    } catch (...) {
      exchange.thrown = std::current_exception();
      return false;
    }
  }
};

size_t on_header(char* data, size_t, size_t size, void* self) {
  return Exchange::run(self, [&](Exchange& it) { return it.take_header({data, size}); }) ? size : 0;
}

size_t on_body(char* data, size_t, size_t size, void* self) {
  return Exchange::run(self, [&](Exchange& it) { return it.take_body({data, size}); }) ? size : 0;
}

int on_progress(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return Exchange::run(self, [](Exchange& it) { return it.tick(); }) ? 0 : 1;
}

}  // namespace

std::string_view Reply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

Http::Http(NetworkSettings settings)
    : settings_(std::move(settings)), own_origin_(origin_of(settings_.endpoint)) {
  if (own_origin_.empty()) fail("HF_ENDPOINT is '{}', which is not a URL", settings_.endpoint);
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  curl_ = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (!curl_) fail("cannot start libcurl: {}", curl_easy_strerror(started));
}

Http::~Http() { curl_easy_cleanup(curl_); }

Reply Http::get(std::string url, uint64_t offset, const Receiver& receiver) {
  for (int redirects = 0;; ++redirects) {
    Reply reply = get_once(url, offset, receiver);
    char* next = nullptr;
    if (reply.fault.empty()) curl_easy_getinfo(curl_, CURLINFO_REDIRECT_URL, &next);
    if (!next) return reply;
    if (redirects == kMaxRedirects) {
      reply.fault = fmt::format("it redirected more than {} times", kMaxRedirects);
      return reply;
    }
    url = next;
  }
}

Reply Http::get_once(const std::string& url, uint64_t offset, const Receiver& receiver) {
  const std::string origin = origin_of(url);
  if (origin.empty() || (own_origin_.starts_with("https:") && !origin.starts_with("https:"))) {
    return {.origin = own_origin_, .fault = "it pointed to an address that is not HTTPS"};
  }
  Exchange exchange{curl_, receiver, offset, settings_.stall_limit, {.origin = origin}};
  char detail[CURL_ERROR_SIZE] = "";

  curl_easy_reset(curl_);
  curl_easy_setopt(curl_, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl_, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl_, CURLOPT_USERAGENT, "weft/" WEFT_VERSION);
  curl_easy_setopt(curl_, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl_, CURLOPT_BUFFERSIZE, 1L << 18);
  curl_easy_setopt(curl_, CURLOPT_CONNECTTIMEOUT,
                   std::min<long>(kMaxConnectSeconds, settings_.stall_limit.count()));
  curl_easy_setopt(curl_, CURLOPT_ERRORBUFFER, detail);
  curl_easy_setopt(curl_, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl_, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl_, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl_, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(curl_, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(curl_, CURLOPT_XFERINFODATA, &exchange);
  curl_easy_setopt(curl_, CURLOPT_NOPROGRESS, 0L);
  if (offset > 0) curl_easy_setopt(curl_, CURLOPT_RANGE, fmt::format("{}-", offset).c_str());
  if (!settings_.ca_bundle.empty()) {
    curl_easy_setopt(curl_, CURLOPT_CAINFO, settings_.ca_bundle.c_str());
  }
  if (origin == own_origin_ && !settings_.token.empty()) {
    curl_easy_setopt(curl_, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl_, CURLOPT_XOAUTH2_BEARER, settings_.token.c_str());
  }

  const CURLcode code = curl_easy_perform(curl_);
  // The handle outlives what these point to.
  curl_easy_setopt(curl_, CURLOPT_ERRORBUFFER, nullptr);
  curl_easy_setopt(curl_, CURLOPT_NOPROGRESS, 1L);
  if (exchange.thrown) std::rethrow_exception(exchange.thrown);

  Reply& reply = exchange.reply;
  curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &reply.status);
  if (code != CURLE_OK && reply.fault.empty()) {
    reply.fault = *detail ? detail : curl_easy_strerror(code);
    reply.fault_may_pass = may_pass(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
      reply.fault += " (SSL_CERT_FILE names the certificates to trust)";
    }
  }
  return std::move(reply);
}

std::string escape_path(std::string_view path) {
  std::string escaped;
  for (const unsigned char c : path) {
    if ((c < 0x80 && std::isalnum(c)) || c == '/' || c == '-' || c == '.' || c == '_') {
      escaped += static_cast<char>(c);
    } else {
      escaped += fmt::format("%{:02X}", c);
    }
  }
  return escaped;
}

}  // namespace weft::hub
