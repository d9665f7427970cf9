#include "grammar/grammar_compiler.h"

#include <xgrammar/compiler.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "base/arithmetic.h"
#include "base/error.h"
#include "grammar/ebnf.h"
#include "grammar/grammar_constraint.h"
#include "grammar/grammar_vocabulary.h"
#include "grammar/helper_process.h"
#include "grammar/reply_grammar.h"
#include "grammar/tables.h"
#include "grammar/work_limit.h"

namespace weft {
namespace {

constexpr size_t kMostCachedGrammars = 256;

xgrammar::TokenizerInfo index_vocabulary(const GrammarVocabulary& vocabulary) {
  return {vocabulary.pieces, xgrammar::VocabType::RAW, std::nullopt, vocabulary.end_tokens};
}

// XGrammar's are "[time] file:line: reason\n".
[[noreturn]] void report_grammar_error(std::string_view message) {
  if (const size_t place = message.find(": "); place != message.npos) {
    message.remove_prefix(place + 2);
  }
  fail("the grammar is not valid: {:.300}", message.substr(0, message.find('\n')));
}

// The helper's work: from a vocabulary and a plan to XGrammar's tables.
std::string compile_tables(std::string_view input) try {
  Unpacker unpacker(input);
  const GrammarVocabulary vocabulary = unpack_vocabulary(unpacker);
  const ReplyPlan plan = read_plan(unpacker.rest());
  if (plan.format && plan.format->kind == OutputFormat::Kind::Ebnf) {
    ebnf::check_is_plain(plan.format->source);
    xgrammar::Grammar::FromEBNF(plan.format->source);  // Alone, so that errors speak only of it.
  }
  const std::string rules = write_reply_grammar(plan);
  xgrammar::GrammarCompiler compiler(index_vocabulary(vocabulary), /*max_threads=*/1);
  // As text. A parsed grammar is printed and parsed again, which makes one character of \x01 and a.
  return pack_tables(compiler.CompileGrammar(rules, kReplyRule));
} catch (const Error&) {
  throw;
} catch (const std::runtime_error& error) {
  report_grammar_error(error.what());
}

void check_source_size(std::string_view what, const std::string& source, size_t most) {
  if (source.size() > most) fail("{} has {} bytes, but at most {} fit", what, source.size(), most);
}

}  // namespace

// The grammars that were used last. Threads may share it.
class GrammarCache {
 public:
  explicit GrammarCache(size_t capacity) : capacity_(capacity) {}

  std::optional<xgrammar::CompiledGrammar> find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto entry = std::ranges::find(entries_, key, &Entry::key);
    if (entry == entries_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, entry);
    return entry->grammar;
  }

  void add(const std::string& key, const GrammarTables& tables) {
    const size_t bytes = key.size() + tables.bytes;
    const std::lock_guard lock(mutex_);
    if (bytes > capacity_ || std::ranges::count(entries_, key, &Entry::key) > 0) return;
    entries_.push_front({key, tables.grammar, bytes});
    bytes_ += bytes;
    while (bytes_ > capacity_ || entries_.size() > kMostCachedGrammars) {
      bytes_ -= entries_.back().bytes;
      entries_.pop_back();
    }
  }

 private:
  struct Entry {
    std::string key;
    xgrammar::CompiledGrammar grammar;
    size_t bytes = 0;
  };

  const size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // The latest first.
  size_t bytes_ = 0;
};

class GrammarCompiler::Impl {
 public:
  Impl(const Tokenizer& tokenizer, int vocabulary, std::vector<TokenId> end_tokens,
       const GrammarLimits& limits)
      : tokenizer_(&tokenizer),
        vocabulary_size_(vocabulary),
        end_tokens_(std::move(end_tokens)),
        limits_(limits),
        cache_(limits.cache_bytes) {}

  std::unique_ptr<Constraint> compile(const ReplyShape& shape, const ReplyRules& rules,
                                      const std::function<bool()>& is_abandoned) {
    if (end_tokens_.empty()) fail("the model has no end token, so it cannot follow a grammar");
    const ReplyPlan plan = plan_reply(shape, rules, *tokenizer_);
    if (plan.format) {
      check_source_size("the schema or grammar", plan.format->source, limits_.source_bytes);
    }
    for (const ReplyPlan::Tool& tool : plan.tools) {
      check_source_size("the schema of a tool", tool.schema, limits_.source_bytes);
    }

    const std::string key = write_plan(plan);
    if (const auto known = cache_.find(key)) return make_grammar_constraint(*known, limits_);
    const Vocabulary& vocabulary = vocabulary_for(plan.marker_tokens);
    const GrammarTables tables =
        load(run_helper(vocabulary.bytes + key, limits_, is_abandoned), vocabulary);
    check_first_mask(tables.grammar);
    cache_.add(key, tables);
    return make_grammar_constraint(tables.grammar, limits_);
  }

 private:
  using MarkerTokens = std::map<std::string, TokenId>;

  struct Vocabulary {
    std::string bytes;
    xgrammar::TokenizerInfo index;
  };

  const Vocabulary& vocabulary_for(const MarkerTokens& markers) {
    const std::lock_guard lock(mutex_);
    if (!vocabularies_.contains(markers)) {
      const GrammarVocabulary tokens =
          make_grammar_vocabulary(*tokenizer_, vocabulary_size_, end_tokens_, markers);
      const xgrammar::TokenizerInfo index = index_vocabulary(tokens);
      vocabularies_.emplace(markers, Vocabulary{pack_vocabulary(tokens), index});
    }
    return vocabularies_.at(markers);
  }

  GrammarTables load(const std::string& bytes, const Vocabulary& vocabulary) const {
    try {
      const WorkLimit limit(limits_.compile_seconds, limits_.compile_bytes);
      return unpack_tables(bytes, vocabulary.index);
    } catch (const std::exception&) {
      fail("the grammar is too complex: its tables cannot be loaded");
    }
  }

  // What fails at once should do so here, and not in a step that others wait for.
  void check_first_mask(const xgrammar::CompiledGrammar& grammar) const {
    const std::unique_ptr<Constraint> trial = make_grammar_constraint(grammar, limits_);
    std::vector<uint32_t> mask(ceil_div(vocabulary_size_, 32));
    trial->fill(mask);
    if (!trial->failure().empty()) fail("{}", trial->failure());
  }

  const Tokenizer* tokenizer_;
  const int vocabulary_size_;
  const std::vector<TokenId> end_tokens_;
  const GrammarLimits limits_;
  GrammarCache cache_;
  std::mutex mutex_;
  std::map<MarkerTokens, Vocabulary> vocabularies_;  // A model has two: for chats, and for text.
};

void act_as_grammar_helper_if_asked(int argc, char** argv) {
  become_helper_if_asked(argc, argv, compile_tables);
}

bool needs_grammar(const ReplyShape& shape, const ReplyRules& rules) {
  if (shape.format) return true;
  if (shape.tool_choice.kind == ToolChoice::Kind::Auto) return has_strict_tool(rules);
  return shape.tool_choice.kind != ToolChoice::Kind::None;
}

GrammarCompiler::GrammarCompiler(const Tokenizer& tokenizer, int vocabulary,
                                 std::vector<TokenId> end_tokens, GrammarLimits limits)
    : impl_(std::make_unique<Impl>(tokenizer, vocabulary, std::move(end_tokens), limits)) {}

GrammarCompiler::~GrammarCompiler() = default;

std::unique_ptr<Constraint> GrammarCompiler::compile(const ReplyShape& shape,
                                                     const ReplyRules& rules,
                                                     const std::function<bool()>& is_abandoned) {
  return impl_->compile(shape, rules, is_abandoned);
}

}  // namespace weft
