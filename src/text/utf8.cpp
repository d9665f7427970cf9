#include "text/utf8.h"

#include <algorithm>

namespace weft {
namespace {

enum class Form { kWhole, kUnfinished, kBroken };

struct Sequence {
  Form form;
  size_t length;
};

// The longest start of `text` that is, or could begin, one character; else its first byte.
Sequence first_sequence(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {Form::kWhole, 1};
  if (lead < 0xc2 || lead > 0xf4) return {Form::kBroken, 1};

  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  int lowest = 0x80;
  int highest = 0xbf;
  if (lead == 0xe0) lowest = 0xa0;
  if (lead == 0xed) highest = 0x9f;
  if (lead == 0xf0) lowest = 0x90;
  if (lead == 0xf4) highest = 0x8f;

  const size_t length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
  for (size_t i = 1; i < length; ++i) {
    if (i == text.size()) return {Form::kUnfinished, i};
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte < lowest || byte > highest) return {Form::kBroken, i};
    lowest = 0x80;
    highest = 0xbf;
  }
  return {Form::kWhole, length};
}

size_t valid_length(std::string_view text) {
  size_t offset = 0;
  while (offset < text.size()) {
    const Sequence sequence = first_sequence(text.substr(offset));
    if (sequence.form != Form::kWhole) break;
    offset += sequence.length;
  }
  return offset;
}

}  // namespace

bool is_valid_utf8(std::string_view text) { return valid_length(text) == text.size(); }

std::string repair_utf8(std::string_view text) {
  std::string repaired;
  repaired.reserve(text.size());
  while (true) {
    const size_t valid = valid_length(text);
    repaired += text.substr(0, valid);
    text.remove_prefix(valid);
    if (text.empty()) return repaired;
    repaired += kReplacementCharacter;
    text.remove_prefix(first_sequence(text).length);
  }
}

size_t unfinished_utf8_length(std::string_view text) {
  for (size_t length = 1; length <= std::min<size_t>(3, text.size()); ++length) {
    if (first_sequence(text.substr(text.size() - length)).form == Form::kUnfinished) return length;
  }
  return 0;
}

Utf8Character character_before(std::string_view text, size_t offset) {
  size_t begin = offset - 1;
  while (is_utf8_continuation(text[begin])) --begin;
  return character_at(text, begin);
}

void append_utf8(std::string& text, char32_t code_point) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  const int continuations = 1 + (code_point >= 0x800) + (code_point >= 0x10000);
  text += static_cast<char>(0xff80 >> continuations | code_point >> 6 * continuations);
  for (int i = continuations - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (code_point >> 6 * i & 0x3f));
  }
}

}  // namespace weft
