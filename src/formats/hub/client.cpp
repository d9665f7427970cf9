#include "formats/hub/client.h"

#include <charconv>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/log.h"

namespace weft::hub {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr int kMaxAttempts = 6;
constexpr int kMaxAttemptsWithNoAnswer = 2;  // Someone with no network should hear so at once.
constexpr milliseconds kFirstPause = 250ms;  // Doubles with each attempt.
constexpr seconds kLongestPause = 30s;
constexpr uint64_t kHeadway = 1 << 20;  // An attempt that gains this much starts the count anew.
constexpr size_t kMaxTextBytes = 16 << 20;
constexpr int kMaxPages = 200;

bool succeeded(const Reply& reply) {
  return reply.fault.empty() && (reply.status == 200 || reply.status == 206);
}

bool may_pass(const Reply& reply) {
  if (!reply.fault.empty()) return reply.fault_may_pass;
  return reply.status == 408 || reply.status == 429 || reply.status / 100 == 5;
}

// From "Retry-After: 5", or from the hub's own `RateLimit: "api";r=0;t=5`.
std::optional<seconds> requested_pause(const Reply& reply) {
  std::string_view text = reply.header("retry-after");
  const std::string_view limit = reply.header("ratelimit");
  if (const size_t at = limit.find(";t=");
      text.empty() && reply.status == 429 && at != limit.npos) {
    text = limit.substr(at + 3);
  }
  uint32_t count = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), count).ec != std::errc()) return {};
  return seconds(count);
}

void pause_for(milliseconds time, const Tick& tick) {
  for (constexpr milliseconds kStep = 50ms; time > 0ms; time -= kStep) {
    if (tick) tick();
    std::this_thread::sleep_for(kStep);
  }
}

// The URL in `Link: <URL>; rel="next"`, which may list others too.
std::string next_page(const Reply& reply) {
  const std::string_view links = reply.header("link");
  const size_t relation = links.find("rel=\"next\"");
  if (relation == links.npos) return "";
  const size_t open = links.rfind('<', relation);
  const size_t close = links.find('>', open);
  if (close == links.npos) fail("{} sent the malformed link '{:.200}'", reply.origin, links);
  return std::string(links.substr(open + 1, close - open - 1));
}

}  // namespace

Client::Client(std::string_view repo) : repo_(repo), http_(network_settings()) {}

Listing Client::newest_listing() {
  const std::string api = fmt::format("{}/api/models/{}", http_.settings().endpoint, repo_);
  const std::string origin = fmt::format("the reply of {} about {}", http_.own_origin(), repo_);
  std::string text;
  get_text(api + "/revision/main", text);
  Listing listing{.commit = parse_commit(text, origin)};

  std::string url = fmt::format("{}/tree/{}?recursive=true", api, listing.commit);
  for (int page = 0; !url.empty(); ++page) {
    if (page == kMaxPages) fail("{} runs to more than {} pages of files", origin, kMaxPages);
    url = next_page(get_text(url, text));
    add_tree_page(listing, text, origin);
    // A mirror that passes the hub's replies on leaves the hub's own address in their links.
    if (const size_t route = url.find("/api/models/"); route != std::string::npos) {
      url = http_.settings().endpoint + url.substr(route);
    }
  }
  if (listing.hashes_withheld) fail_as_gated();
  return listing;
}

void Client::download(const std::string& commit, const RepoFile& file, PartialBlob& partial,
                      const Tick& tick) {
  if (partial.size() == file.size) return;
  const auto on_bytes = [&](uint64_t offset, std::string_view bytes) {
    if (offset == 0 && partial.size() > 0) partial.clear();
    if (bytes.size() > file.size - partial.size()) {
      partial.clear();
      fail("{} of {} is longer than the {} bytes that the hub lists; check HF_ENDPOINT and proxies",
           file.path, repo_, file.size);
    }
    partial.append(bytes);
  };
  get({.url = fmt::format("{}/{}/resolve/{}/{}", http_.settings().endpoint, repo_, commit,
                          escape_path(file.path)),
       .file = file.path,
       .offset = [&] { return partial.size(); },
       .receiver = {.on_bytes = on_bytes, .on_tick = tick}});
}

Reply Client::get_text(const std::string& url, std::string& text) {
  const auto start_again = [&] {
    text.clear();
    return uint64_t{0};
  };
  const auto on_bytes = [&](uint64_t, std::string_view bytes) {
    text += bytes;
    if (text.size() > kMaxTextBytes) fail("the hub's reply about {} is overlong", repo_);
  };
  return get({.url = url, .offset = start_again, .receiver = {.on_bytes = on_bytes}});
}

Reply Client::get(const Request& request) {
  uint64_t furthest = request.offset();
  for (int attempt = 1;; ++attempt) {
    const uint64_t offset = request.offset();
    Reply reply = http_.get(request.url, offset, request.receiver);
    has_answered_ |= reply.status != 0;
    // 416 says that there is nothing past `offset`, which the caller's check will judge.
    if (succeeded(reply) || (reply.status == 416 && offset > 0)) return reply;

    if (request.offset() >= furthest + kHeadway) {
      furthest = request.offset();
      attempt = 1;
    }
    const std::optional<seconds> requested = requested_pause(reply);
    const milliseconds pause = requested ? *requested : kFirstPause * (1 << (attempt - 1));
    const int max_attempts = has_answered_ ? kMaxAttempts : kMaxAttemptsWithNoAnswer;
    if (!may_pass(reply) || attempt >= max_attempts || pause > kLongestPause) {
      fail_with(request, reply);
    }
    const std::string cause =
        reply.fault.empty() ? fmt::format("HTTP {}", reply.status) : reply.fault;
    const auto tell = pause >= 2s ? log::info : log::debug;
    tell(fmt::format("{}: {}; trying again in {} s", reply.origin, cause, pause.count() / 1e3));
    pause_for(pause, request.receiver.on_tick);
  }
}

void Client::fail_with(const Request& request, const Reply& reply) const {
  const bool has_token = !http_.settings().token.empty();
  const bool is_refusal = reply.status == 401 || reply.status == 403;
  const bool is_from_hub = reply.origin == http_.own_origin();
  const std::string what = request.file.empty() ? repo_ : request.file + " of " + repo_;

  if (!has_answered_) {
    fail("{} is neither a local path nor fetchable: cannot reach {}: {}", what, reply.origin,
         reply.fault);
  }
  if (!reply.fault.empty()) {
    fail("cannot download {} from {}: {}; run again to resume", what, reply.origin, reply.fault);
  }
  if (reply.status == 429) {
    const seconds pause = requested_pause(reply).value_or(0s);
    fail("{} is limiting requests (HTTP 429); try {} again {}{}", reply.origin, repo_,
         pause > 0s ? fmt::format("in {} s", pause.count()) : "later",
         has_token ? "" : ", or set HF_TOKEN for a higher limit");
  }
  if (is_refusal && reply.header("x-error-code") == "GatedRepo") fail_as_gated();
  // The hub answers alike for a repository that is private and one that does not exist.
  if (request.file.empty() && (is_refusal || reply.status == 404)) {
    fail("{} is not a local path, and {} shows no such model (HTTP {}); check the name, {}", repo_,
         reply.origin, reply.status,
         has_token ? "and that your token is valid and may read it"
                   : "or set HF_TOKEN if it is private");
  }
  if (is_refusal && is_from_hub) {
    fail("{} refused {} (HTTP {}); set HF_TOKEN to a token that may read it", reply.origin, what,
         reply.status);
  }
  fail("cannot download {}: {} answered HTTP {}; try again later", what, reply.origin,
       reply.status);
}

void Client::fail_as_gated() const {
  fail("{0} is gated; ask for access at https://huggingface.co/{0}, {1}", repo_,
       http_.settings().token.empty() ? "then set HF_TOKEN"
                                      : "with the account that your token belongs to");
}

}  // namespace weft::hub
