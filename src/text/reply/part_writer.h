#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/reply/reply_parser.h"
#include "text/reply/stop_filter.h"

namespace weft {

// Gathers a reply's parts, up to a stop string in its content or the end of its one call.
class PartWriter {
 public:
  explicit PartWriter(const ReplyRules& rules) : stops_(rules.stop), one_call_(rules.one_call) {}

  void write(ReplyPart::Kind kind, std::string_view text);
  void end_call() { call_was_last_ = one_call_; }

  // Applies to the content that is written from now on.
  void allow_stop(bool allowed) { may_stop_ = allowed; }
  // Lets out the content that was held back as the possible start of a stop string.
  void end_content();
  void move_parts_to(std::vector<ReplyPart>& parts);

  bool stopped() const { return call_was_last_ || stops_.met(); }
  const std::optional<std::string>& stop_string() const { return stops_.met(); }

 private:
  void filter_content();

  StopFilter stops_;
  // A token's content is searched whole, so of two stop strings in it the earlier begun wins.
  std::string unfiltered_;
  std::vector<ReplyPart> parts_;
  bool one_call_;
  bool call_was_last_ = false;
  bool may_stop_ = true;
};

}  // namespace weft
