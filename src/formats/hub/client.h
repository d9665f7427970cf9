#pragma once

#include <string>
#include <string_view>

#include "formats/hub/http.h"
#include "formats/hub/listing.h"
#include "formats/hub/partial_blob.h"

namespace weft::hub {

// The hub's routes for one repository. Failures that may pass are retried a few times; any other
// is an Error that says what the hub's answer means.
class Client {
 public:
  explicit Client(std::string_view repo);

  Listing newest_listing();

  // Fetches what `partial` lacks. The caller checks the result.
  void download(const std::string& commit, const RepoFile& file, PartialBlob& partial,
                const Tick& tick);

 private:
  struct Request {
    std::string url;
    std::string file;                  // Empty for the repository itself.
    std::function<uint64_t()> offset;  // Where each attempt starts.
    Receiver receiver;
  };

  Reply get(const Request& request);
  Reply get_text(const std::string& url, std::string& text);
  [[noreturn]] void fail_with(const Request& request, const Reply& reply) const;
  [[noreturn]] void fail_as_gated() const;

  std::string repo_;
  Http http_;
  bool has_answered_ = false;
};

}  // namespace weft::hub
