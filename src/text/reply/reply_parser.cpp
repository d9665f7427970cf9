#include "text/reply/reply_parser.h"

#include "text/reply/harmony_reader.h"
#include "text/reply/part_writer.h"
#include "text/reply/symbols.h"
#include "text/reply/tagged_reader.h"

namespace weft {

// Tokens flow through the lexer, the reader and the writer, in that order.
struct ReplyParser::Impl {
  Impl(const Tokenizer& tokenizer, const ReplyRules& rules)
      : lexer(tokenizer, rules), writer(rules) {
    if (rules.format.calls == CallSyntax::Harmony) {
      reader = std::make_unique<HarmonyReader>(rules, writer);
    } else {
      reader = std::make_unique<TaggedReader>(rules, writer);
    }
  }

  SymbolLexer lexer;
  PartWriter writer;
  std::unique_ptr<SymbolReader> reader;
  int reasoning_tokens = 0;
};

ReplyParser::ReplyParser(const Tokenizer& tokenizer, const ReplyRules& rules)
    : impl_(std::make_unique<Impl>(tokenizer, rules)) {}
ReplyParser::ReplyParser(ReplyParser&&) noexcept = default;
ReplyParser::~ReplyParser() = default;

void ReplyParser::push(TokenId token, std::vector<ReplyPart>& parts, bool may_stop) {
  if (stopped()) return;
  auto& [lexer, writer, reader, reasoning_tokens] = *impl_;
  const bool was_reasoning = reader->is_reasoning();
  writer.allow_stop(may_stop);
  lexer.push(token, *reader);
  writer.move_parts_to(parts);
  if (was_reasoning || reader->is_reasoning()) ++reasoning_tokens;
}

void ReplyParser::finish(std::vector<ReplyPart>& parts) {
  impl_->lexer.flush(*impl_->reader);
  impl_->reader->finish();
  impl_->writer.end_content();
  impl_->writer.move_parts_to(parts);
}

bool ReplyParser::stopped() const { return impl_->writer.stopped(); }

std::optional<std::string> ReplyParser::stop_string() const { return impl_->writer.stop_string(); }

int ReplyParser::reasoning_tokens() const { return impl_->reasoning_tokens; }

}  // namespace weft
