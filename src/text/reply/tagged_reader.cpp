#include "text/reply/tagged_reader.h"

#include <utility>

namespace weft {

TaggedReader::TaggedReader(ReplyRules rules, PartWriter& writer)
    : rules_(std::move(rules)),
      writer_(&writer),
      syntax_(rules_.tools ? rules_.format.calls : CallSyntax::None),
      pads_reasoning_(pads_reasoning(rules_.format.reasoning_open)),
      is_reasoning_(rules_.start == ReplyStart::Reasoning),
      may_reason_(rules_.start == ReplyStart::Fresh && !rules_.format.reasoning_open.empty()),
      has_content_(rules_.start == ReplyStart::Continued),
      skips_newlines_(pads_reasoning_ && (is_reasoning_ || rules_.start == ReplyStart::Answer)) {}

void TaggedReader::read(const Symbol& symbol) {
  if (calls_) {
    if (calls_->push(symbol)) return;
    calls_->break_off();
    leave_calls();
  }
  if (skips_label(symbol) || (skips_newlines_ && symbol.is('\n'))) return;
  skips_newlines_ = false;
  if (is_reasoning_) {
    read_reasoning(symbol);
  } else {
    read_content(symbol);
  }
}

void TaggedReader::finish() {
  if (calls_) {
    calls_->cut_short();
    leave_calls();
  }
  if (!follows_call_) write_text("");
}

void TaggedReader::read_content(const Symbol& symbol) {
  // An answer may well mention <think>, but cannot mention a control token.
  if (symbol.is(rules_.format.reasoning_open) && (may_reason_ || symbol.is_control)) {
    held_.clear();
    label_ = reasoning_label(symbol.text);
    is_reasoning_ = true;
    may_reason_ = follows_call_ = false;
    skips_newlines_ = pads_reasoning_;
  } else if (opens_calls(symbol)) {
    may_reason_ = false;
  } else if (follows_call_ && symbol.is(call_markers(syntax_).close)) {
    held_.clear();
  } else if (may_be_padding(symbol)) {
    held_ += symbol.text;
  } else {
    write_text(symbol);
  }
}

void TaggedReader::read_reasoning(const Symbol& symbol) {
  if (symbol.is(rules_.format.reasoning_close)) {
    held_.clear();
    is_reasoning_ = false;
    skips_newlines_ = pads_reasoning_;
  } else if (pads_reasoning_ && symbol.is('\n')) {
    held_ += symbol.text;
  } else {
    write_text(symbol);
  }
}

bool TaggedReader::skips_label(const Symbol& symbol) {
  if (label_.empty()) return false;
  if (!symbol.is(label_[0])) {
    label_ = {};
    skips_newlines_ = held_.empty();
    write_text("");
    return false;
  }
  held_ += symbol.text;
  label_.remove_prefix(1);
  if (label_.empty()) held_.clear();
  return true;
}

bool TaggedReader::opens_calls(const Symbol& symbol) {
  const bool is_marked = symbol.is(call_markers(syntax_).open);
  const bool is_bare = symbol.is(qwen_xml::kFunction) ||
                       (syntax_ == CallSyntax::Llama && !has_content_ && symbol.is('{'));
  if (!is_marked && !is_bare) return false;
  if (is_marked) held_ += symbol.text;
  calls_ = make_call_reader(syntax_, {.writer = writer_,
                                      .tools = rules_.tools.get(),
                                      .opening = std::exchange(held_, {}),
                                      .is_marked = is_marked});
  if (is_bare) calls_->push(symbol);
  return true;
}

void TaggedReader::leave_calls() {
  held_ = calls_->unclaimed();
  calls_.reset();
  follows_call_ = true;
  if (!trim_blanks(held_).empty()) write_text("");
}

bool TaggedReader::may_be_padding(const Symbol& symbol) const {
  if (!symbol.is_blank()) return false;
  if (may_reason_ || follows_call_ || !held_.empty()) return true;
  if (syntax_ != CallSyntax::None && !has_content_) return true;
  return symbol.is('\n') && (syntax_ == CallSyntax::Hermes || syntax_ == CallSyntax::QwenXml);
}

// A marker that is out of place is what its token would be if it meant nothing.
void TaggedReader::write_text(const Symbol& symbol) {
  if (!symbol.is_control || rules_.show_control_tokens) write_text(symbol.text);
}

void TaggedReader::write_text(std::string_view text) {
  held_ += text;
  writer_->write(is_reasoning_ ? ReplyPart::Kind::Reasoning : ReplyPart::Kind::Content, held_);
  held_.clear();
  has_content_ = has_content_ || !is_reasoning_;
  may_reason_ = follows_call_ = false;
}

}  // namespace weft
