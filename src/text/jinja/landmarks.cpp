#include "text/jinja/landmarks.h"

#include <algorithm>

#include "text/jinja/characters.h"

namespace weft::jinja {
namespace {

constexpr size_t kLongestTag = 64;

// Neighbouring bytes that belong to one message.
struct Stretch {
  int message;
  size_t begin;
  size_t end;
  size_t content = kNotFound;  // The first untrusted byte.
};

std::vector<Stretch> find_stretches(const Text& text) {
  std::vector<Stretch> stretches;
  size_t begin = 0;
  for (const Run& run : text.runs()) {
    if (stretches.empty() || stretches.back().message != run.origin.message)
      stretches.push_back({run.origin.message, begin, begin});
    Stretch& stretch = stretches.back();
    stretch.end = run.end;
    if (run.origin.untrusted && stretch.content == kNotFound) stretch.content = begin;
    begin = run.end;
  }
  // A loop that only inspects the messages often leaks its indentation.
  std::erase_if(stretches, [&](const Stretch& stretch) {
    const std::string_view bytes = text.view().substr(stretch.begin, stretch.end - stretch.begin);
    const bool is_blank = bytes.find_first_not_of(" \t\n") == kNotFound;
    return stretch.message == kNoMessage || (is_blank && stretch.content == kNotFound);
  });
  return stretches;
}

// The start of the tag that `offset` is inside or just after, as in <|user|> or <|im_start|>user.
size_t find_tag_start(std::string_view bytes, size_t offset) {
  for (size_t at = offset; at > 0 && offset - at < kLongestTag; --at) {
    const char c = bytes[at - 1];
    if (c == '<') return at - 1;
    if (c == ' ' || c == '\n' || (c == '>' && at != offset)) break;
  }
  return kNotFound;
}

// The last tag from `begin` to `end` that the template wrote and that names `role`.
size_t find_header(const Text& text, std::string_view role, size_t begin, size_t end) {
  if (role.empty() || role.size() > kLongestTag || begin >= end) return kNotFound;
  const std::string_view bytes = text.view().substr(begin, end - begin);
  for (size_t at = bytes.rfind(role); at != kNotFound && at > 0; at = bytes.rfind(role, at - 1)) {
    if (bytes[at - 1] != '>' && bytes[at - 1] != '|') continue;
    const size_t tag = find_tag_start(bytes, at);
    if (tag != kNotFound && !text.origin_at(begin + tag).untrusted) return begin + tag;
  }
  return kNotFound;
}

}  // namespace

size_t find_generation_prompt(const Text& text, std::string_view without) {
  const std::string_view bytes = text.view();
  size_t offset = 0;
  while (offset < bytes.size() && offset < without.size() && bytes[offset] == without[offset])
    ++offset;
  if (offset == bytes.size() || offset == without.size()) return offset;

  // The renders end in different text, such as <|assistant|> and <|endoftext|>.
  while (offset > 0 && continues_character(bytes[offset])) --offset;
  if (offset > 0 && bytes[offset - 1] != '>') {
    const size_t tag = find_tag_start(bytes, offset);
    if (tag != kNotFound && !text.origin_at(tag).untrusted) offset = tag;
  }
  // They may differ earlier too, but the prompt cannot start before the last message's text ends.
  for (const Run& run : text.runs()) {
    if (run.origin.untrusted && run.origin.message != kNoMessage)
      offset = std::max<size_t>(offset, run.end);
  }
  return offset;
}

std::vector<size_t> find_messages(const Text& text, std::span<const std::string> roles,
                                  size_t end) {
  const std::vector<Stretch> stretches = find_stretches(text);
  std::vector<std::vector<const Stretch*>> by_message(roles.size());
  for (const Stretch& stretch : stretches) by_message[stretch.message].push_back(&stretch);

  std::vector<size_t> offsets(roles.size(), end);
  size_t placed = 0;
  size_t earliest = 0;  // Just past the start of the last message that was found.
  for (size_t i = 0; i < roles.size(); ++i) {
    for (const Stretch* stretch : by_message[i]) {
      if (stretch->begin < earliest || stretch->begin >= end) continue;
      size_t header = kNotFound;
      if (stretch->content == stretch->begin) {
        // Written outside a loop over the messages, so its header is not marked as its own.
        header = find_header(text, roles[i], earliest, stretch->begin);
      } else if (i == 0) {
        // The first iteration often writes a default system prompt before the message.
        header = find_header(text, roles[i], stretch->begin,
                             std::min({stretch->content, stretch->end, end}));
      }
      const size_t offset = header == kNotFound ? stretch->begin : header;
      while (placed <= i) offsets[placed++] = offset;
      earliest = offset + 1;
      break;
    }
  }
  return offsets;
}

}  // namespace weft::jinja
