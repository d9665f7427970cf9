#include "text/reply/symbols.h"

#include <utility>

#include "text/reply/markers.h"
#include "text/utf8.h"

namespace weft {
namespace {

std::vector<std::string_view> markers_in_use(const ReplyRules& rules) {
  const ChatFormat& format = rules.format;
  if (format.calls == CallSyntax::Harmony) {
    using namespace harmony;
    return {kStart, kChannel, kConstrain, kMessage, kEnd, kCall, kReturn};
  }
  const CallSyntax syntax = rules.tools ? format.calls : CallSyntax::None;
  const auto [open, close] = call_markers(syntax);
  std::vector<std::string_view> markers = {format.reasoning_open, format.reasoning_close, open,
                                           close};
  if (syntax == CallSyntax::Gemma) markers.push_back(gemma::kQuote);
  if (syntax == CallSyntax::MistralArgs) {
    markers.insert(markers.end(), {mistral::kCallId, mistral::kArguments});
  }
  if (syntax == CallSyntax::QwenXml) {
    using namespace qwen_xml;
    markers.insert(markers.end(), {kFunction, kFunctionEnd, kParameter, kParameterEnd});
  }
  std::erase(markers, "");
  return markers;
}

}  // namespace

SymbolLexer::SymbolLexer(const Tokenizer& tokenizer, const ReplyRules& rules)
    : tokenizer_(&tokenizer),
      opens_text_(rules.start != ReplyStart::Continued),
      show_control_tokens_(rules.show_control_tokens) {
  for (const std::string_view marker : markers_in_use(rules)) {
    if (const std::optional<TokenId> token = tokenizer.find(marker)) {
      token_markers_.push_back({*token, std::string(marker)});
    } else {
      spelled_markers_.emplace_back(marker);
    }
  }
}

void SymbolLexer::push(TokenId token, SymbolReader& reader) {
  const bool is_control = tokenizer_->is_control(token);
  const auto marker = std::ranges::find(token_markers_, token, &TokenMarker::token);
  if (marker != token_markers_.end()) {
    flush(reader);
    reader.read({.text = marker->text, .is_marker = true, .is_control = is_control});
    return;
  }
  if ((is_control && !show_control_tokens_) || tokenizer_->piece(token).empty()) return;
  const bool opens = std::exchange(opens_text_, false);
  bytes_ += opens ? tokenizer_->opening_piece(token) : tokenizer_->piece(token);
  take_characters(bytes_.size() - unfinished_utf8_length(bytes_), reader);
}

void SymbolLexer::flush(SymbolReader& reader) {
  take_characters(bytes_.size(), reader);
  while (!spelling_.empty()) release_character(reader);
}

void SymbolLexer::take_characters(size_t size, SymbolReader& reader) {
  const std::string characters = repair_utf8(std::string_view(bytes_).substr(0, size));
  bytes_.erase(0, size);
  for (size_t offset = 0; offset < characters.size();) {
    const size_t length = character_at(characters, offset).length;
    spelling_.append(characters, offset, length);
    offset += length;
    match_spelling(reader);
  }
}

void SymbolLexer::match_spelling(SymbolReader& reader) {
  while (!spelling_.empty()) {
    const auto marker = std::ranges::find_if(
        spelled_markers_, [&](const std::string& text) { return text.starts_with(spelling_); });
    if (marker == spelled_markers_.end()) {
      release_character(reader);
      continue;
    }
    if (*marker != spelling_) return;
    spelling_.clear();
    reader.read({.text = *marker, .is_marker = true});
  }
}

void SymbolLexer::release_character(SymbolReader& reader) {
  const size_t length = character_at(spelling_, 0).length;
  reader.read({.text = std::string_view(spelling_).substr(0, length)});
  spelling_.erase(0, length);
}

}  // namespace weft
