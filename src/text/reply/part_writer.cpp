#include "text/reply/part_writer.h"

namespace weft {

void PartWriter::write(ReplyPart::Kind kind, std::string_view text) {
  if (text.empty() || stopped()) return;
  if (kind == ReplyPart::Kind::Content) {
    unfiltered_ += text;
    return;
  }
  end_content();
  if (!stopped()) add_part(parts_, kind, text);
}

void PartWriter::end_content() {
  filter_content();
  add_part(parts_, ReplyPart::Kind::Content, stops_.flush());
}

void PartWriter::move_parts_to(std::vector<ReplyPart>& parts) {
  filter_content();
  for (const ReplyPart& part : parts_) add_part(parts, part.kind, part.text);
  parts_.clear();
}

void PartWriter::filter_content() {
  add_part(parts_, ReplyPart::Kind::Content, stops_.push(unfiltered_, may_stop_));
  unfiltered_.clear();
}

}  // namespace weft
