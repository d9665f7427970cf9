#include "cuda/edits.h"

#include <algorithm>

namespace weft::port {

bool Edits::replace(Span span, std::string text) {
  const auto known = edits_.find(span);
  if (known != edits_.end()) return known->second.starts_with(text);
  edits_.emplace(span, std::move(text));
  return true;
}

void Edits::append(Span span, const std::string& current, const std::string& more) {
  if (!current.ends_with(more)) edits_[span] = current + more;
}

Edits Edits::within(Span part) const {
  Edits result;
  result.edits_.insert(edits_.lower_bound(part), edits_.upper_bound({part.end, part.end}));
  return result;
}

std::string Edits::apply(std::string_view text, Span part) const {
  std::string result;
  size_t done = part.begin;
  for (auto at = edits_.lower_bound(part); at != edits_.end(); ++at) {
    const auto& [span, replacement] = *at;
    if (span.begin > part.end) break;
    if (span.begin < done || span.end > part.end) continue;
    result.append(text.substr(done, span.begin - done)).append(replacement);
    done = span.end;
  }
  return result.append(text.substr(done, part.end - done));
}

Origins Edits::origins() const {
  Origins result;
  Origins::Change last;
  for (const auto& [span, replacement] : edits_) {
    if (span.begin < last.original.end) continue;
    const size_t begin = last.edited.end + span.begin - last.original.end;
    last = {{begin, begin + replacement.size()}, span};
    result.changes.push_back(last);
  }
  return result;
}

size_t Origins::of(size_t edited) const {
  const auto begin_of = [](const Change& change) { return change.edited.begin; };
  const auto next = std::ranges::upper_bound(changes, edited, {}, begin_of);
  if (next == changes.begin()) return edited;
  const Change& last = next[-1];
  if (edited < last.edited.end) return last.original.begin;
  return last.original.end + edited - last.edited.end;
}

std::string indentation_at(std::string_view text, size_t offset) {
  const size_t line = text.substr(0, offset).find_last_of("\r\n") + 1;
  const size_t end = std::min(text.find_first_not_of(" \t", line), offset);
  return std::string(text.substr(line, end - line));
}

std::string indent(std::string_view text, std::string_view prefix) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    result += text[i];
    if (text[i] != '\n' || i + 1 == text.size()) continue;
    // Blanks after a backslash could land in a string.
    const bool is_joined = result.ends_with("\\\n") || result.ends_with("\\\r\n");
    if (!is_joined && std::string_view("\r\n#").find(text[i + 1]) == text.npos) result += prefix;
  }
  return result;
}

}  // namespace weft::port
