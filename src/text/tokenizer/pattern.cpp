#include "text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <new>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "text/marked_text.h"
#include "text/tokenizer/unicode.h"
#include "text/utf8.h"

namespace weft {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// One thread's working memory for matching.
struct Workspace {
  Owned<pcre2_match_data> match{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  Owned<pcre2_jit_stack> stack{nullptr, pcre2_jit_stack_free};

  Workspace() {
    if (!match || !context) throw std::bad_alloc();
  }

  // Only a long run of a repeated group needs more than PCRE2's own stack. It is taken late,
  // because under a ulimit its address space would come out of what the memory plan left.
  bool enlarge_stack() {
    if (stack) return false;
    stack.reset(pcre2_jit_stack_create(32 << 10, 64 << 20, nullptr));
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
    return stack != nullptr;
  }
};

std::string describe_error(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// The escape that `rest` starts with, unless both libraries read it alike.
std::string_view unportable_escape(std::string_view rest) {
  if (rest.size() < 2) return {};
  if (rest[1] == 'p' || rest[1] == 'P') {
    // General categories only: PCRE2 widens a script to its extensions.
    const std::string_view escape = rest.substr(0, rest.find('}') + 1);
    if (escape.empty()) return rest.substr(0, 2);
    return escape.size() <= std::string_view("\\p{Lu}").size() ? std::string_view() : escape;
  }
  const bool is_shared = !std::isalnum(static_cast<unsigned char>(rest[1])) ||
                         std::string_view("sSdDrntfxAz").find(rest[1]) != std::string_view::npos;
  return is_shared ? std::string_view() : rest.substr(0, 2);
}

// The first construct that PCRE2 would accept but read otherwise than Oniguruma, if any.
std::string_view unportable_syntax(std::string_view expression) {
  bool in_class = false;
  for (size_t i = 0; i < expression.size(); ++i) {
    const std::string_view rest = expression.substr(i);
    if (rest[0] == '\\') {
      if (const std::string_view escape = unportable_escape(rest); !escape.empty()) return escape;
      const bool has_braces =
          rest.starts_with("\\p{") || rest.starts_with("\\P{") || rest.starts_with("\\x{");
      i += has_braces ? std::min(rest.find('}'), rest.size()) : 1;
    } else if (in_class) {
      if (rest[0] == '[' || rest.starts_with("&&")) return rest.substr(0, 2);
      in_class = rest[0] != ']';
    } else {
      for (const std::string_view construct : {"{,", "}+", "(?m", "(?s", "(*"}) {
        if (rest.starts_with(construct)) return construct;
      }
      in_class = rest[0] == '[';
    }
  }
  return {};
}

// A copy of `text`, with the same offsets, that PCRE2 classes as Oniguruma does the original.
// Empty in the usual case that the original will do.
std::string with_stand_ins(std::string_view text) {
  std::string copy;
  for (size_t i = 0; i < text.size(); ++i) {
    if (static_cast<unsigned char>(text[i]) < 0xe0) continue;
    const std::optional<char32_t> stand_in = pattern_stand_in(character_at(text, i).code_point);
    if (!stand_in) continue;
    if (copy.empty()) copy = text;
    std::string bytes;
    append_utf8(bytes, *stand_in);
    std::ranges::copy(bytes, &copy[i]);
  }
  return copy;
}

}  // namespace

struct Pattern::Compiled {
  Owned<pcre2_code> code;
  bool has_jit = false;

  std::optional<ByteRange> search(std::string_view text, size_t from,
                                  std::string_view source) const {
    thread_local Workspace workspace;
    // Room to back out of one run as long as the text, but not for exponential backtracking.
    const size_t step_limit = std::min<size_t>(1'000'000 + 32 * text.size(), UINT32_MAX);
    pcre2_set_match_limit(workspace.context.get(), step_limit);

    int result = 0;
    do {
      result = (has_jit ? pcre2_jit_match : pcre2_match)(
          code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
          PCRE2_NO_UTF_CHECK, workspace.match.get(), workspace.context.get());
    } while (result == PCRE2_ERROR_JIT_STACKLIMIT && workspace.enlarge_stack());
    if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
    if (result < 0) {
      fail("the tokenizer's pattern '{}' gave up on this text: {}", source, describe_error(result));
    }
    const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(workspace.match.get());
    return ByteRange{offsets[0], offsets[1]};
  }
};

Pattern Pattern::literal(std::string_view text) {
  if (text.empty()) fail("a pattern is empty; it needs at least one character");
  Pattern pattern;
  pattern.source_ = text;
  return pattern;
}

Pattern Pattern::regex(std::string_view expression) {
  Pattern pattern = literal(expression);
  if (const std::string_view construct = unportable_syntax(expression); !construct.empty()) {
    fail("the pattern '{}' uses '{}', which is not supported", expression, construct);
  }

  int error = 0;
  PCRE2_SIZE error_offset = 0;
  Owned<pcre2_code> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &error_offset, nullptr),
      pcre2_code_free);
  if (!code) {
    fail("the pattern '{}' is not valid at byte {}: {}", expression, error_offset,
         describe_error(error));
  }
  const int jit_error = pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
  if (jit_error != 0) {
    log::warn("tokenizing will be slow without PCRE2's JIT: " + describe_error(jit_error));
  }
  pattern.compiled_ = std::make_shared<const Compiled>(Compiled{std::move(code), jit_error == 0});
  return pattern;
}

void Pattern::for_each_match(std::string_view text,
                             const std::function<void(size_t, size_t)>& visit) const {
  if (!compiled_) {
    for (size_t at = text.find(source_); at != std::string_view::npos;
         at = text.find(source_, at + source_.size())) {
      visit(at, at + source_.size());
    }
    return;
  }

  const std::string copy = with_stand_ins(text);
  if (!copy.empty()) text = copy;
  size_t from = 0;
  std::optional<size_t> previous_end;
  while (const std::optional<ByteRange> match = compiled_->search(text, from, source_)) {
    // An empty match straight after another match does not count.
    if (match->end != previous_end) visit(match->begin, match->end);
    if (match->end == text.size()) return;
    previous_end = match->end;
    from = match->end + (match->begin == match->end ? character_at(text, match->end).length : 0);
  }
}

}  // namespace weft
