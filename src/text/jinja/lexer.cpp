#include "text/jinja/lexer.h"

#include <charconv>

#include "base/ascii.h"
#include "base/error.h"
#include "text/jinja/characters.h"
#include "text/utf8.h"

namespace weft::jinja {
namespace {

constexpr std::string_view kSymbols[] = {"**", "//", "==", "!=", "<=", ">=", "+", "-", "*",
                                         "/",  "%",  "~",  "<",  ">",  "=",  ".", ",", ":",
                                         "|",  "(",  ")",  "[",  "]",  "{",  "}"};

bool is_decimal(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char32_t code) { return code == '_' || is_letter(code) || is_digit(code); }

// Every line ends in a line feed alone, except the last.
std::string normalize(std::string_view source) {
  std::string text = with_line_feeds(source);
  if (text.ends_with('\n')) text.pop_back();
  return repair_utf8(text);
}

// The size of the tag "{% name %}", up to its closing sign, if `text` starts with that tag.
size_t match_bare_tag(std::string_view text, std::string_view name) {
  if (!text.starts_with("{%")) return 0;
  std::string_view rest = text.substr(2);
  if (rest.starts_with('-') || rest.starts_with('+')) rest.remove_prefix(1);
  rest = without_leading_space(rest);
  if (!rest.starts_with(name)) return 0;
  rest = without_leading_space(rest.substr(name.size()));
  const bool closes = rest.starts_with("%}") || rest.starts_with("-%}") || rest.starts_with("+%}");
  return closes ? text.size() - rest.size() : 0;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Token> run() && {
    while (!rest_.empty()) {
      read_data(find_tag());
      if (rest_.starts_with("{#")) {
        skip_comment();
      } else if (const size_t size = match_bare_tag(rest_, "raw")) {
        read_raw(size);
      } else if (!rest_.empty()) {
        read_tag();
      }
    }
    emit(TokenKind::kEnd, "");
    return std::move(tokens_);
  }

 private:
  void emit(TokenKind kind, std::string_view text) {
    tokens_.push_back({kind, line_, std::string(text)});
  }

  void skip(size_t size) {
    for (const char c : rest_.substr(0, size)) line_ += c == '\n';
    rest_.remove_prefix(size);
  }

  bool accept(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    skip(text.size());
    return true;
  }

  void skip_space() { skip(rest_.size() - without_leading_space(rest_).size()); }

  size_t find_tag() const {
    for (size_t i = 0; i + 1 < rest_.size(); ++i) {
      const char second = rest_[i + 1];
      if (rest_[i] == '{' && (second == '{' || second == '%' || second == '#')) return i;
    }
    return rest_.size();
  }

  // Emits the text before a tag, less the white space that the tag removes.
  void read_data(size_t size) {
    std::string_view data = rest_.substr(0, size);
    const std::string_view opening = rest_.substr(size, 3);
    if (opening.ends_with('-')) {
      data = without_trailing_space(data);
    } else if (!opening.empty() && !opening.starts_with("{{") && !opening.ends_with('+')) {
      const size_t last_line = data.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || rest_.data() == source_.data() ||
                               source_[source_.size() - rest_.size() - 1] == '\n';
      if (starts_line && without_leading_space(data.substr(last_line)).empty())
        data = data.substr(0, last_line);
    }
    if (!data.empty()) emit(TokenKind::kData, data);
    skip(size);
  }

  // Takes `closing` with its sign, and the white space that it removes.
  bool accept_closing(std::string_view closing) {
    const bool trims_line = closing != "}}";
    const char sign = rest_.empty() ? '\0' : rest_[0];
    const size_t signs = sign == '-' || (sign == '+' && trims_line);
    if (!rest_.substr(signs).starts_with(closing)) return false;
    skip(signs + closing.size());
    if (sign == '-') skip_space();
    if (signs == 0 && trims_line) accept("\n");
    return true;
  }

  void skip_opening() {
    skip(2);
    if (!accept("-")) accept("+");
  }

  void skip_comment() {
    skip_opening();
    const size_t end = rest_.find("#}");
    if (end == kNotFound) fail_at(line_, "this comment is never closed");
    skip(end > 0 ? end - 1 : 0);
    while (!accept_closing("#}")) skip(1);
  }

  void read_raw(size_t opening_size) {
    skip(opening_size);
    if (!accept("%}")) accept_closing("%}");  // trim_blocks does not apply to this one tag.
    size_t end = 0;
    while (end < rest_.size() && match_bare_tag(rest_.substr(end), "endraw") == 0) ++end;
    if (end == rest_.size()) fail_at(line_, "this raw block is never closed");
    read_data(end);
    skip(match_bare_tag(rest_, "endraw"));
    accept_closing("%}");
  }

  void read_tag() {
    const int first_line = line_;
    const bool is_output = rest_.starts_with("{{");
    emit(is_output ? TokenKind::kOutputBegin : TokenKind::kBlockBegin, rest_.substr(0, 2));
    skip_opening();
    const std::string_view closing = is_output ? "}}" : "%}";
    int open_braces = 0;
    for (skip_space(); open_braces > 0 || !accept_closing(closing); skip_space()) {
      if (rest_.empty()) fail_at(first_line, "this tag is never closed");
      open_braces += (rest_[0] == '{') - (rest_[0] == '}');
      read_token();
    }
    tokens_.push_back({TokenKind::kTagEnd, tokens_.back().line, std::string(closing)});
  }

  void read_token() {
    if (rest_[0] == '"' || rest_[0] == '\'') return read_string();
    if (is_decimal(rest_[0])) return read_number();
    if (const size_t size = name_size()) {
      emit(TokenKind::kName, rest_.substr(0, size));
      return skip(size);
    }
    for (const std::string_view symbol : kSymbols) {
      if (accept(symbol)) return emit(TokenKind::kSymbol, symbol);
    }
    const std::string_view character = rest_.substr(0, character_at(rest_, 0).size);
    fail_at(line_, fmt::format("unexpected character '{}'", character));
  }

  size_t name_size() const {
    size_t size = 0;
    while (size < rest_.size() && is_in_name(character_at(rest_, size).code))
      size += character_at(rest_, size).size;
    return size;
  }

  void read_number() {
    const auto at = [&](size_t i) { return i < rest_.size() ? rest_[i] : '\0'; };
    const auto after_digits = [&](size_t i) {
      while (is_decimal(at(i)) || (at(i) == '_' && is_decimal(at(i + 1)))) ++i;
      return i;
    };
    const bool has_base = at(0) == '0' && std::string_view("bBoOxX").find(at(1)) != kNotFound;
    const size_t whole = has_base ? name_size() : after_digits(0);
    size_t size = whole;
    const bool is_index = tokens_.back().text == "." && tokens_.back().kind == TokenKind::kSymbol;
    if (!has_base && !is_index) {
      if (at(size) == '.' && is_decimal(at(size + 1))) size = after_digits(size + 1);
      const size_t exponent = size + 1 + (at(size + 1) == '-' || at(size + 1) == '+');
      if ((at(size) == 'e' || at(size) == 'E') && is_decimal(at(exponent)))
        size = after_digits(exponent);
    }
    emit(size > whole ? TokenKind::kFloat : TokenKind::kInteger, rest_.substr(0, size));
    std::erase(tokens_.back().text, '_');
    skip(size);
  }

  void read_string() {
    const char quote = rest_[0];
    emit(TokenKind::kString, "");
    std::string& text = tokens_.back().text;
    skip(1);
    while (!accept({&quote, 1})) {
      if (rest_.empty()) fail_at(tokens_.back().line, "this string is never closed");
      if (rest_.size() > 1 && accept("\\")) {
        text += read_escape();
      } else {
        text += rest_[0];
        skip(1);
      }
    }
  }

  std::string read_escape() {
    if (accept("\n")) return "";
    constexpr std::string_view kLetters = "abfnrtv\\'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
    if (const size_t index = kLetters.find(rest_[0]); index != kNotFound) {
      skip(1);
      return std::string(kMeanings.substr(index, 1));
    }
    const bool is_octal = rest_[0] >= '0' && rest_[0] <= '7';
    const size_t width = is_octal ? 3 : accept("x") ? 2 : accept("u") ? 4 : accept("U") ? 8 : 0;
    if (width == 0) return "\\";
    const std::string_view digits = rest_.substr(0, width);
    uint32_t code = 0;
    const auto [end, error] =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, is_octal ? 8 : 16);
    const size_t size = end - digits.data();
    const bool is_surrogate = code >= 0xd800 && code < 0xe000;
    if ((!is_octal && size != width) || code > 0x10ffff || is_surrogate)
      fail_at(line_, "an escape in this string is not a Unicode character");
    skip(size);
    return encode(code);
  }

  std::string_view source_;
  std::string_view rest_;
  int line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  const std::string text = normalize(source);
  return Lexer(text).run();
}

void fail_at(int line, std::string_view message) {
  fail("chat template, line {}: {}", line, repair_utf8(message));
}

TokenStream::TokenStream(std::string_view source) : tokens_(tokenize(source)) {}

TokenStream::~TokenStream() = default;

const Token& TokenStream::peek(size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

const Token& TokenStream::next() {
  const Token& token = peek();
  ++position_;
  return token;
}

bool TokenStream::at(std::string_view word, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == TokenKind::kName || token.kind == TokenKind::kSymbol) && token.text == word;
}

bool TokenStream::accept(std::string_view word) {
  if (!at(word)) return false;
  next();
  return true;
}

void TokenStream::expect(std::string_view word) {
  if (!accept(word)) fail_expecting(fmt::format("'{}'", word));
}

const std::string& TokenStream::expect_name() {
  if (!at(TokenKind::kName)) fail_expecting("a name");
  return next().text;
}

void TokenStream::expect_tag_end() {
  if (!at(TokenKind::kTagEnd)) fail_expecting("the end of the tag");
  next();
}

void TokenStream::fail_expecting(std::string_view what) const {
  if (at(TokenKind::kEnd))
    fail_at(peek().line, fmt::format("expected {}, but the template ends", what));
  fail_at(peek().line, fmt::format("expected {}, not '{:.40}'", what, peek().text));
}

}  // namespace weft::jinja
