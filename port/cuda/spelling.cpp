#include "cuda/spelling.h"

#include <fmt/format.h>

#include <algorithm>

#include "cuda/runtime.h"

namespace weft::port {
namespace {

constexpr size_t kNone = Tokens::kNone;

// From a closing angle bracket back to its opening one.
size_t template_arguments_start(const Tokens& tokens, size_t close) {
  size_t depth = 0;
  for (size_t at = close; at < tokens.size() && !is_one_of(tokens[at].text, {";", "{"}); --at) {
    const Token& token = tokens[at];
    if (is_one_of(token.text, {">", ">>", ">>>"})) depth += token.text.size();
    if (is_one_of(token.text, {")", "]", "}"})) at = tokens.partner(at);
    if (at == kNone || (token == "<" && --depth == 0)) return at;
  }
  return kNone;
}

bool is_name(const Token& token) {
  return token.is_word() && !is_one_of(token.text, {"if", "else", "for", "while", "do", "return",
                                                    "switch", "constexpr"});
}

// The first token of the kernel's expression in a launch.
size_t callee_start(const Tokens& tokens, size_t chevrons) {
  const size_t floor = macro_body_start(tokens, chevrons);
  const auto is_near = [&](size_t at) {
    return at >= floor && at < chevrons && tokens[at].directive == tokens[chevrons].directive;
  };
  size_t start = kNone;
  for (size_t at = chevrons - 1; is_near(at); --at) {
    const Token& token = tokens[at];
    if (token == ")" || token == "]") {
      at = tokens.partner(at);
      if (!is_near(at) || (tokens[at - 1].is_word() && !is_name(tokens[at - 1]) &&
                           !is_one_of(tokens[at - 1].text, {"else", "do", "return"}))) {
        break;
      }
      start = at;
    } else if (is_one_of(token.text, {">", ">>", ">>>"})) {
      at = template_arguments_start(tokens, at);
      if (!is_near(at)) return kNone;
    } else if (is_name(token)) {
      start = at;
      if (tokens[at - 1] == "template") --at;
      if (!is_one_of(tokens[at - 1].text, {"::", ".", "->", "##"})) break;
      start = --at;
    } else {
      break;
    }
  }
  return start;
}

// If an attribute begins at `at`, its last token.
size_t attribute_end(const Tokens& tokens, size_t at) {
  const bool is_attribute =
      is_one_of(tokens[at].text, {"__align__", "alignas", "__builtin_align__", "__attribute__"});
  if (is_attribute && tokens[at + 1] == "(") return tokens.partner(at + 1);
  return tokens[at] == "[" && tokens[at + 1] == "[" ? tokens.partner(at) : kNone;
}

size_t declaration_start(const Tokens& tokens, size_t index) {
  const size_t floor = macro_body_start(tokens, index);
  size_t start = index;
  for (size_t at = index - 1; at >= floor && at < index; --at) {
    if (tokens[at].directive != tokens[index].directive) break;
    if (tokens[at] == ")" || tokens[at] == "]") {
      const size_t open = tokens.partner(at);
      const size_t first = tokens[at] == ")" ? open - 1 : open;
      if (attribute_end(tokens, first) != at) break;
      at = first;
    } else if (tokens[at] == ">") {
      at = template_arguments_start(tokens, at);
    } else if (!is_name(tokens[at]) && tokens[at] != "::") {
      break;
    }
    if (at == kNone) break;
    start = at;
  }
  return start;
}

// The tokens of a declaration, less its qualifiers, cut at its commas.
struct Declarators {
  std::vector<std::vector<size_t>> parts{1};
  std::string alignment;
  bool is_extern = false;
  size_t last = 0;
};

Declarators read_declarators(const Tokens& tokens, size_t first) {
  Declarators result;
  int angles = 0;
  size_t closing = 0;  // Of the outermost bracket that is open.
  size_t at = first;
  for (; at < tokens.size() && tokens[at].directive == tokens[first].directive; ++at) {
    const std::string_view word = tokens[at].text;
    if (at > closing || at == first) {
      if (is_one_of(word, {";", ")", "}", "="})) break;
      if (const size_t end = attribute_end(tokens, at); end != kNone) {
        if (word != "__attribute__" && word != "[") result.alignment = tokens.text(at + 2, end - 1);
        if (is_one_of(tokens[at + 3].text, {"aligned", "__aligned__"})) {
          result.alignment = tokens.text(at + 5, end - 3);
        }
        at = end;
        continue;
      }
      result.is_extern |= word == "extern";
      if (is_one_of(word, {"extern", "static", "__shared__", "__device__"})) continue;
      if (word == "<") ++angles;
      if (is_one_of(word, {">", ">>", ">>>"})) angles -= static_cast<int>(word.size());
      if (is_one_of(word, {"(", "[", "{"})) closing = tokens.partner(at);
      if (word == "," && angles == 0) {
        result.parts.emplace_back();
        continue;
      }
    }
    result.parts.back().push_back(at);
  }
  result.last = at - 1;
  return result;
}

// Keeps the spacing of neighbours.
std::string join(const Tokens& tokens, const std::vector<size_t>& indices, size_t from, size_t to) {
  std::string text;
  for (size_t i = from; i < to; ++i) {
    if (i > from && tokens[indices[i - 1]].end() != tokens[indices[i]].offset) text += ' ';
    text += tokens[indices[i]].text;
  }
  return text;
}

class Speller {
 public:
  Speller(Project& project, SourceFile& file)
      : project_(project),
        file_(file),
        origins_(file.edits.origins()),
        text_(with_whole_chevrons(file.edits.apply(file.text))),
        tokens_(text_) {}

  std::string run() {
    const bool is_sycl = project_.options.target == Target::Sycl;
    for (size_t at = 0; at < tokens_.size(); ++at) {
      const Token& token = tokens_[at];
      if (tokens_.starts_directive(at) && tokens_[at + 1] == "include") include(at);
      if (!is_sycl) continue;
      if (token == "<<<" && tokens_[at - 1] != "operator") launch(at);
      if (token == "__shared__" && is_code(at)) shared(at);
      if (token == "__global__" && token.directive == 0) check_kernel(at);
      if (token == "__noinline__" && is_code(at) && tokens_[at - 1] != "(") {
        edits_.replace(tokens_.span(at, at), "WEFT_NOINLINE");
      }
    }
    return edits_.apply(text_);
  }

 private:
  Place place(size_t index) const { return file_.place(origins_.of(tokens_[index].offset)); }

  bool is_code(size_t at) const {
    const size_t body = macro_body_start(tokens_, at);
    return tokens_[at].directive == 0 || (body != 0 && at >= body);
  }

  void include(size_t hash) {
    const size_t offset = origins_.of(tokens_[hash].offset);
    const size_t last = tokens_[hash + 2] == "<" ? tokens_.find(hash + 2, {">"}) : hash + 2;
    const std::string quoted = tokens_.text(hash + 2, last);
    if (file_.includes.contains(offset) || quoted.size() < 3) return;
    const std::string name = quoted.substr(1, quoted.size() - 2);
    const std::string header = runtime_header_for(name);
    if (!header.empty()) {
      edits_.replace(tokens_.span(hash + 2, last), "<" + header + ">");
      project_.note_change(place(hash), "include");
    }
  }

  void launch(size_t open) {
    const size_t callee = callee_start(tokens_, open);
    // Such a macro has been expanded where it is used.
    if (open == macro_body_start(tokens_, open)) return;
    const size_t close = tokens_.find(open + 1, {">>>", ";"});
    if (callee == kNone || tokens_[close] != ">>>") {
      project_.report(place(open), {Severity::Error, "launch", "this launch is not in one piece",
                                    "write the kernel and its <<< >>> in the same macro"});
      return;
    }
    const size_t end = tokens_[close + 1] == "(" ? tokens_.partner(close + 1) : kNone;
    // Where a macro leaves the arguments to its user, no parenthesis can follow them.
    const bool is_whole = end != kNone && tokens_[close + 1].directive == tokens_[open].directive;
    const size_t shape = tokens_[open].end();
    const std::string_view gap = tokens_.gap_before(open);
    edits_.replace(tokens_.span(callee, close),
                   fmt::format("{}weft_port::launch({}),{}{}", is_whole ? "(" : "",
                               text_.substr(shape, tokens_[close].offset - shape),
                               gap.empty() ? " " : gap, tokens_.text(callee, open - 1)));
    if (is_whole) edits_.replace(tokens_.span(end, end), "))");
    project_.note_change(place(open), "launch");
  }

  // The parses have wrapped every body that they saw.
  void check_kernel(size_t keyword) {
    const size_t body = tokens_.find(keyword, {"{", ";"});
    if (!file_.is_skipped(origins_.of(tokens_[keyword].offset)) || tokens_[body] != "{" ||
        tokens_[body + 1].text.starts_with("WEFT_KERNEL"))
      return;
    project_.report(place(keyword),
                    {Severity::Warning, "skipped",
                     "this kernel is under an #if that is off, and was not migrated",
                     "if it is to be used, migrate with the -D flags that turn it on"});
  }

  void shared(size_t keyword) {
    const SharedDeclaration declaration = read_shared_declaration(tokens_, keyword);
    std::string text;
    for (const auto& [name, value, is_pointer] : declaration.variables) {
      if (!text.empty()) text += "; ";
      text += fmt::format("auto{} {} = {}", is_pointer ? '*' : '&', name, value);
    }
    // The parse has diagnosed those that it saw and that cannot be read.
    if (text.empty()) return;
    const std::string line_break = "\n" + indentation_at(text_, declaration.span.begin);
    edits_.replace(declaration.span,
                   lost_comments(tokens_, declaration.span, text, line_break) + text);
    project_.note_change(place(keyword), "shared memory");
  }

  Project& project_;
  const SourceFile& file_;
  const Origins origins_;
  const std::string text_;
  const Tokens tokens_;
  Edits edits_;
};

}  // namespace

void respell(Project& project, SourceFile& file) { file.migrated = Speller(project, file).run(); }

SharedDeclaration read_shared_declaration(const Tokens& tokens, size_t index) {
  const size_t first = declaration_start(tokens, index);
  const Declarators declarators = read_declarators(tokens, first);
  SharedDeclaration result{tokens.span(first, declarators.last), {}};
  std::string base;
  for (const std::vector<size_t>& part : declarators.parts) {
    size_t bounds = part.size();
    while (bounds > 0 && tokens[part[bounds - 1]] == "]") {
      bounds = std::ranges::find(part, tokens.partner(part[bounds - 1])) - part.begin();
      if (bounds == part.size()) return {};
    }
    if (bounds == 0 || !tokens[part[bounds - 1]].is_word()) return {};
    size_t name = bounds - 1;
    while (name >= 2 && tokens[part[name - 1]] == "##") name -= 2;
    size_t stars = base.empty() ? name : 0;
    for (size_t i = stars; i > 0; --i) {
      if (tokens[part[i - 1]] == "*") stars = i - 1;
      if (!is_one_of(tokens[part[i - 1]].text, {"*", "const", "volatile", "__restrict__"})) break;
    }
    if (base.empty()) base = join(tokens, part, 0, stars);
    // A type that is defined here would not be the same in two places.
    if (base.empty() || base.find('{') != base.npos) return {};

    const std::string element = base + join(tokens, part, stars, name);
    SharedDeclaration::Variable variable{join(tokens, part, name, bounds), "", false};
    if (declarators.is_extern) {
      size_t inner = bounds;
      while (inner < part.size() && part[inner] <= tokens.partner(part[bounds])) ++inner;
      variable.is_pointer = bounds < part.size();
      variable.value =
          fmt::format("{}weft_port::dynamic_shared<{}{}>()", variable.is_pointer ? "" : "*",
                      element, join(tokens, part, inner, part.size()));
    } else {
      const std::string type = element + join(tokens, part, bounds, part.size());
      variable.value = declarators.alignment.empty() ? fmt::format("WEFT_SHARED({})", type)
                                                     : fmt::format("WEFT_SHARED_ALIGNED({}, {})",
                                                                   declarators.alignment, type);
    }
    result.variables.push_back(std::move(variable));
  }
  return result;
}

size_t macro_body_start(const Tokens& tokens, size_t index) {
  if (tokens[index].directive == 0) return 0;
  size_t hash = index;
  while (!tokens.starts_directive(hash)) --hash;
  if (tokens[hash + 1] != "define") return 0;
  const size_t next = hash + 3;
  const bool has_parameters = tokens[next] == "(" && tokens[next].offset == tokens[next - 1].end();
  return has_parameters ? tokens.partner(next) + 1 : next;
}

std::string with_whole_chevrons(std::string text) {
  if (text.find("<< <") == text.npos) return text;
  std::string whole = text;
  const Tokens tokens(text);
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at - 1] == "operator" || tokens.text(at, at + 1) != "<< <") continue;
    whole.replace(tokens[at].offset, 4, "<<< ");
    size_t close = at;
    do {
      close = tokens.find(close + 1, {">>", ">>>", ";"});
    } while (tokens[close] == ">>" && tokens.text(close, close + 1) != ">> >");
    if (tokens[close] == ">>") whole.replace(tokens[close].offset, 4, " >>>");
  }
  return whole;
}

}  // namespace weft::port
