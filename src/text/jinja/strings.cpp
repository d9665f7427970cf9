#include "text/jinja/strings.h"

#include "base/error.h"
#include "text/jinja/characters.h"
#include "text/jinja/printing.h"

namespace weft::jinja {
namespace {

constexpr char32_t kCapitalSigma = 0x3a3;

bool is_cased(char32_t code) { return is_upper(code) || is_lower(code); }

bool starts_word(Case style, char32_t previous) {
  if (style == Case::kTitle) return !is_cased(previous);
  return is_space(previous) || std::u32string_view(U"-({[<").find(previous) != kNotFound;
}

void require_separator(const Text* separator) {
  if (separator && separator->empty()) fail("cannot split at an empty separator");
}

}  // namespace

Text change_case(const Text& text, Case style) {
  const std::string_view bytes = text.view();
  Text out;
  char32_t previous = ' ';
  for (size_t at = 0; at < bytes.size();) {
    const auto [code, size] = character_at(bytes, at);
    const size_t next = at + size;
    const bool is_title = style == Case::kTitle || style == Case::kTitleFilter;
    std::string changed;
    if (style == Case::kUpper) {
      changed = to_upper(code);
    } else if (is_title ? starts_word(style, previous) : style == Case::kCapitalized && at == 0) {
      changed = style == Case::kTitleFilter ? to_upper(code) : to_title(code);
    } else if (code == kCapitalSigma && is_cased(previous) &&
               (next == bytes.size() || !is_cased(character_at(bytes, next).code))) {
      changed = "\u03c2";  // Sigma's form at the end of a word.
    } else {
      changed = to_lower(code);
    }
    Budget::spend(2);
    out.append(changed, text.origin_at(at));
    previous = code;
    at = next;
  }
  return out;
}

Text strip(const Text& text, Ends ends, const Text* characters) {
  const std::string_view bytes = text.view();
  const auto goes = [&](Character character, size_t at) {
    Budget::spend(1);
    if (!characters) return is_space(character.code);
    return search(characters->view(), bytes.substr(at, character.size)) != kNotFound;
  };
  size_t begin = 0;
  size_t end = bytes.size();
  while (ends != Ends::kRight && begin < end) {
    const Character first = character_at(bytes, begin);
    if (!goes(first, begin)) break;
    begin += first.size;
  }
  while (ends != Ends::kLeft && begin < end) {
    const Character last = character_before(bytes, end);
    if (!goes(last, end - last.size)) break;
    end -= last.size;
  }
  return text.slice(begin, end);
}

Text replace(const Text& text, const Text& old, const Text& replacement, int64_t limit) {
  Text out;
  size_t copied = 0;
  size_t from = 0;
  for (int64_t done = 0; done != limit; ++done) {
    const size_t match = search(text.view(), old.view(), from);
    if (match == kNotFound) break;
    out.append(text.slice(copied, match));
    out.append(replacement);
    copied = match + old.size();
    from = copied;
    if (old.empty()) from += from < text.size() ? character_at(text.view(), from).size : 1;
  }
  out.append(text.slice(copied));
  return out;
}

std::shared_ptr<List> split(const Text& text, const Text* separator, int64_t limit) {
  require_separator(separator);
  auto parts = List::make();
  Text rest = separator ? text : strip(text, Ends::kLeft, nullptr);
  for (int64_t done = 0; done != limit && !rest.empty(); ++done) {
    size_t end = 0;
    if (separator) {
      end = search(rest.view(), separator->view());
      if (end == kNotFound) break;
    } else {
      while (end < rest.size() && !is_space(character_at(rest.view(), end).code))
        end += character_at(rest.view(), end).size;
      Budget::spend(end);
    }
    parts->push(rest.slice(0, end));
    rest = separator ? rest.slice(end + separator->size())
                     : strip(rest.slice(end), Ends::kLeft, nullptr);
  }
  if (separator || !rest.empty()) parts->push(rest);
  return parts;
}

std::shared_ptr<List> split_from_right(const Text& text, const Text* separator, int64_t limit) {
  require_separator(separator);
  const auto backwards = List::make();
  Text rest = separator ? text : strip(text, Ends::kRight, nullptr);
  for (int64_t done = 0; done != limit && !rest.empty(); ++done) {
    size_t begin = rest.size();
    if (separator) {
      begin = search_backwards(rest.view(), separator->view());
      if (begin == kNotFound) break;
    } else {
      while (begin > 0 && !is_space(character_before(rest.view(), begin).code))
        begin -= character_before(rest.view(), begin).size;
      Budget::spend(rest.size() - begin);
    }
    backwards->push(rest.slice(begin + (separator ? separator->size() : 0)));
    rest = separator ? rest.slice(0, begin) : strip(rest.slice(0, begin), Ends::kRight, nullptr);
  }
  if (separator || !rest.empty()) backwards->push(rest);
  auto parts = List::make();
  for (size_t i = backwards->size(); i > 0; --i) parts->push((*backwards)[i - 1]);
  return parts;
}

std::shared_ptr<List> split_lines(const Text& text, bool keep_ends) {
  const std::string_view bytes = text.view();
  Budget::spend(bytes.size() / 2);
  auto lines = List::make();
  size_t begin = 0;
  for (size_t at = 0; at < bytes.size();) {
    const Character character = character_at(bytes, at);
    const size_t next = at + (bytes.substr(at).starts_with("\r\n") ? 2 : character.size);
    if (is_line_break(character.code)) {
      lines->push(text.slice(begin, keep_ends ? next : at));
      begin = next;
    }
    at = next;
  }
  if (begin < bytes.size()) lines->push(text.slice(begin));
  return lines;
}

Text join(const List& items, const Text& separator) {
  Text out;
  for (const Value& item : items) {
    if (&item != items.begin()) out.append(separator);
    out.append(to_text(item));
  }
  return out;
}

Text pad(const Text& text, Ends ends, int64_t width, const Text& fill) {
  if (fill.count_characters() != 1) fail("the fill must be one character long");
  const auto size = static_cast<int64_t>(text.count_characters());
  if (width <= size) return text;
  const int64_t padding = width - size;
  int64_t before = ends == Ends::kLeft ? padding : 0;
  if (ends == Ends::kBoth) before = padding / 2 + (padding & width & 1);
  Text out;
  out.append_repeated(fill, before);
  out.append(text);
  out.append_repeated(fill, padding - before);
  return out;
}

}  // namespace weft::jinja
