#include "text/reply/harmony_reader.h"

#include <utility>

#include "text/reply/markers.h"
#include "text/reply/tools.h"

namespace weft {
namespace {

constexpr std::string_view kRecipientKey = "to=";

// Takes the first word off `text`.
std::string_view take_word(std::string_view& text) {
  text = trim_blanks(text);
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(word.size());
  return word;
}

// What a header that never got a body holds besides its role and channel, whole or cut short.
std::string_view stray_text(std::string_view header) {
  for (const std::string_view known : {"assistant", "analysis", "commentary", "final"}) {
    std::string_view rest = header;
    const std::string_view word = take_word(rest);
    if (rest.empty() ? known.starts_with(word) : known == word) header = rest;
  }
  return trim_blanks(header);
}

}  // namespace

HarmonyReader::HarmonyReader(const ReplyRules& rules, PartWriter& writer)
    : writer_(&writer), tools_(rules.tools) {
  if (rules.start == ReplyStart::Continued) body_ = ReplyPart::Kind::Content;
}

void HarmonyReader::read(const Symbol& symbol) {
  using namespace harmony;
  if (symbol.is(kEnd) || symbol.is(kCall) || symbol.is(kReturn)) {
    end_message();
  } else if (symbol.is(kStart) || (body_ && symbol.is(kChannel))) {
    end_message();
    header_is_certain_ = true;
  } else if (!body_) {
    read_header(symbol);
  } else if (!symbol.is_control) {
    writer_->write(*body_, symbol.text);
    body_is_empty_ = false;
  }
}

void HarmonyReader::finish() {
  writer_->write(ReplyPart::Kind::Content, stray_text(std::exchange(header_, {})));
}

void HarmonyReader::read_header(const Symbol& symbol) {
  if (symbol.is(harmony::kMessage)) {
    begin_body();
    return;
  }
  header_ += symbol.is_marker ? " " : symbol.text;
  header_is_certain_ = header_is_certain_ || symbol.is_marker;
  if (header_is_certain_ || (symbol.is_blank() && header_.size() == 1)) return;

  std::string_view start = header_;
  if (start[0] == ' ') start.remove_prefix(1);
  header_is_certain_ = start == kRecipientKey;
  if (kRecipientKey.starts_with(start)) return;
  // The model answers without a header.
  body_ = ReplyPart::Kind::Content;
  writer_->write(*body_, std::exchange(header_, {}));
}

void HarmonyReader::begin_body() {
  std::string_view recipient;
  body_ = ReplyPart::Kind::Content;
  for (std::string_view rest = header_; !rest.empty();) {
    const std::string_view word = take_word(rest);
    if (word == "analysis") body_ = ReplyPart::Kind::Reasoning;
    if (word.starts_with(kRecipientKey)) recipient = word.substr(kRecipientKey.size());
  }
  // Other recipients, such as python, are tools that were built into the model's training.
  const bool is_function = recipient.starts_with(harmony::kFunctions);
  if (is_function) recipient.remove_prefix(harmony::kFunctions.size());
  if (tools_ && is_call_of(*tools_, recipient, is_function)) {
    writer_->write(ReplyPart::Kind::Call, recipient);
    body_ = ReplyPart::Kind::Arguments;
  }
  header_.clear();
  body_is_empty_ = true;
}

void HarmonyReader::end_message() {
  finish();
  if (body_ == ReplyPart::Kind::Arguments) {
    if (body_is_empty_) writer_->write(*body_, "{}");
    writer_->end_call();
  }
  body_.reset();
  header_is_certain_ = false;
}

}  // namespace weft
