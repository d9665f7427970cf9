#include "server/api/json_writer.h"

#include <charconv>
#include <utility>

#include "base/error.h"
#include "text/utf8.h"

namespace weft {
namespace {

// JSON allows the last three, but some clients split a stream's lines at them.
bool needs_escape(char32_t c) {
  return c < 0x20 || c == '"' || c == '\\' || c == 0x85 || c == 0x2028 || c == 0x2029;
}

void append_escaped(std::string& out, std::string_view valid) {
  size_t written = 0;
  for (size_t offset = 0; offset < valid.size();) {
    const auto [c, length] = character_at(valid, offset);
    if (needs_escape(c)) {
      out += valid.substr(written, offset - written);
      written = offset + length;
      switch (c) {
        case '"': out += "\\\""; break;
        case '\\': out += "\\\\"; break;
        case '\n': out += "\\n"; break;
        case '\t': out += "\\t"; break;
        default: out += fmt::format("\\u{:04x}", uint32_t{c});
      }
    }
    offset += length;
  }
  out += valid.substr(written);
}

void append_number(std::string& out, auto number) {
  char digits[32];
  out.append(digits, std::to_chars(digits, std::end(digits), number).ptr);
}

}  // namespace

JsonWriter& JsonWriter::open(std::string_view key, char opener, char closer) {
  start(key);
  out_ += opener;
  closers_ += closer;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::end() {
  out_ += closers_.back();
  closers_.pop_back();
  needs_comma_ = true;
  return *this;
}

void JsonWriter::start(std::string_view key) {
  if (std::exchange(needs_comma_, true)) out_ += ',';
  if (key.empty()) return;
  out_ += '"';
  out_ += key;
  out_ += "\":";
}

JsonWriter& JsonWriter::key(std::string_view text) {
  item(text);
  out_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::splice(std::string_view written) {
  return written.empty() ? *this : item(RawJson{written});
}

JsonWriter& JsonWriter::event(std::string_view name) {
  constexpr size_t kUsualEventBytes = 320;
  if (out_.empty()) out_.reserve(kUsualEventBytes);
  if (!name.empty()) out_.append("event: ").append(name).append("\n");
  out_ += "data: ";
  object();
  return name.empty() ? *this : add("type", name);
}

JsonWriter& JsonWriter::end_event() {
  while (!closers_.empty()) end();
  out_ += "\n\n";
  needs_comma_ = false;
  return *this;
}

std::string JsonWriter::take() {
  while (!closers_.empty()) end();
  needs_comma_ = false;
  return std::exchange(out_, {});
}

void JsonWriter::write(std::string_view text) {
  out_ += '"';
  if (is_valid_utf8(text)) {
    append_escaped(out_, text);
  } else {
    append_escaped(out_, repair_utf8(text));
  }
  out_ += '"';
}

void JsonWriter::write(int64_t number) { append_number(out_, number); }

void JsonWriter::write(float number) { append_number(out_, number); }

}  // namespace weft
