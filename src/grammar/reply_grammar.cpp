#include "grammar/reply_grammar.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "grammar/grammar_vocabulary.h"
#include "grammar/regex/parse_regex.h"
#include "grammar/regex/text_rules.h"
#include "grammar/schema/schema_rules.h"
#include "text/reply/markers.h"

namespace weft {
namespace {

using ebnf::Expression;
using ebnf::literal;
using ebnf::Possible;
using ebnf::sequence;

Expression maybe(const Expression& part) { return ebnf::repeat(part, 0, 1); }

class ReplyWriter {
 public:
  explicit ReplyWriter(const ReplyPlan& plan)
      : plan_(&plan),
        syntax_(plan.chat_format.calls),
        rules_(plan.marker_tokens),
        markers_(call_markers(syntax_)) {}

  std::string write() {
    const bool has_channels = syntax_ == CallSyntax::Harmony;
    rules_.define(kReplyRule, has_channels ? harmony_reply() : tagged_reply());
    // A client's rules come first, so that they keep their line numbers.
    const bool has_rules = plan_->format && plan_->format->kind == OutputFormat::Kind::Ebnf;
    return (has_rules ? plan_->format->source + "\n" : "") + rules_.text();
  }

 private:
  Expression tagged_reply() {
    const std::string& open = plan_->chat_format.reasoning_open;
    const std::string& close = plan_->chat_format.reasoning_close;
    const bool may_reason = plan_->start == ReplyStart::Fresh && !open.empty();
    const Possible made_calls = calls();
    Expression answer = tagged_answer(made_calls, plan_->drops_first_space);
    if (!may_reason && plan_->start != ReplyStart::Reasoning) return answer;

    const Expression padding = ebnf::repeat(literal("\n"), 0, pads_reasoning(open) ? 2 : 0);
    const Expression reasoned = sequence({rules_.free_text({close}), rules_.marker(close), padding,
                                          tagged_answer(made_calls, /*drops_first_space=*/false)});
    return may_reason ? *ebnf::choice({answer, sequence({rules_.marker(open), reasoned})})
                      : reasoned;
  }

  Expression tagged_answer(const Possible& made_calls, bool drops_first_space) {
    if (plan_->must_call) return *made_calls;
    if (plan_->format) {
      const Expression space = literal(drops_first_space ? " " : "");
      return *ebnf::choice({sequence({space, content()}), made_calls});
    }
    // Only the calls are constrained, so the text before them must be free of their openings.
    const Expression text = rules_.free_text(
        {markers_.open, syntax_ == CallSyntax::QwenXml ? qwen_xml::kFunction : ""});
    if (syntax_ != CallSyntax::Llama) return sequence({text, maybe(*made_calls)});
    const Expression opening = R"([ \t\r\n]{0,8} [^{ \t\r\n\x01])";
    return *ebnf::choice({maybe(sequence({opening, text})), made_calls});
  }

  Expression harmony_reply() {
    using namespace harmony;
    const Expression text = rules_.free_text({kStart, kChannel, kMessage, kEnd});
    const Expression body = plan_->format && !plan_->must_call ? content() : text;
    const Expression next =
        sequence({rules_.marker(kEnd), rules_.marker(kStart), literal("assistant")});
    const Possible made_calls = calls();
    if (plan_->start == ReplyStart::Continued) {
      return plan_->must_call ? sequence({next, *made_calls}) : body;
    }
    const auto header = [&](std::string_view channel) {
      return sequence({rules_.marker(kChannel), literal(channel), rules_.marker(kMessage)});
    };
    const Expression preamble = sequence({header("commentary"), text, next});
    const bool may_chat = !plan_->format && !plan_->must_call;
    const Possible answer = plan_->must_call ? Possible() : sequence({header("final"), body});
    return sequence({maybe(sequence({header("analysis"), text, next})),
                     may_chat ? maybe(preamble) : ebnf::kEmpty,
                     *ebnf::choice({answer, made_calls})});
  }

  const Expression& content() {
    if (!content_) content_ = write_content(*plan_->format);
    return *content_;
  }

  Expression write_content(const OutputFormat& format) {
    if (format.kind == OutputFormat::Kind::Ebnf) return "root " + literal(kEndPiece);
    if (format.kind == OutputFormat::Kind::Regex) {
      const Regex regex = parse_regex(format.source, RegexMatch::Whole);
      const Possible text = write_text_rules(rules_, regex, {}, TextStyle::Last);
      if (!text) fail("no text matches the pattern");
      return *text;
    }
    const bool is_any = format.kind == OutputFormat::Kind::JsonObject;
    const Json schema = parse_json(is_any ? "{}" : format.source, "the schema");
    return write_schema_rules(rules_, {&schema}, Notation::Kind::Plain,
                              is_any ? json_type::kObject : json_type::kAll);
  }

  // One call, or several, with all their markers.
  Possible calls() {
    std::vector<Possible> options;
    options.reserve(plan_->tools.size());
    for (const ReplyPlan::Tool& tool : plan_->tools) options.emplace_back(call(tool));
    if (options.empty()) return std::nullopt;
    Expression one = rules_.rule(*ebnf::choice(options));
    const Expression open = rules_.marker(markers_.open);
    const Expression close = rules_.marker(markers_.close);
    const Expression line = literal("\n");
    const Expression gap = json_gap(rules_);
    switch (syntax_) {
      case CallSyntax::Hermes: return several(sequence({open, gap, one, gap, close}), maybe(line));
      case CallSyntax::QwenXml: return several(sequence({open, line, one, line, close}), line);
      case CallSyntax::Llama:
        return sequence({maybe(open), several(one, literal(";") + " " + gap)});
      case CallSyntax::MistralList:
      case CallSyntax::Phi:
        return sequence(
            {open, gap, literal("["), several(one, literal(",") + " " + gap), literal("]"), close});
      case CallSyntax::MistralArgs:
      case CallSyntax::Gemma: return several(sequence({open, one, close}), ebnf::kEmpty);
      case CallSyntax::Harmony:  // A call ends the reply.
      case CallSyntax::None: break;
    }
    return one;
  }

  Expression several(const Expression& part, const Expression& separator) {
    Expression one = rules_.rule(part);
    if (plan_->one_call) return one;
    return rules_.rule(
        sequence({one, ebnf::repeat(sequence({separator, one}), 0, ebnf::kUnbounded)}));
  }

  Expression call(const ReplyPlan::Tool& tool) {
    if (syntax_ == CallSyntax::QwenXml) {
      return sequence({literal(fmt::format("{}{}>\n", qwen_xml::kFunction, tool.name)),
                       arguments(tool, Notation::Kind::XmlArguments),
                       literal(qwen_xml::kFunctionEnd)});
    }
    if (syntax_ == CallSyntax::Gemma) {
      return sequence({literal(fmt::format("{}{}", gemma::kCallPrefix, tool.name)),
                       arguments(tool, Notation::Kind::Gemma)});
    }
    const Expression json = arguments(tool, Notation::Kind::Plain);
    if (syntax_ == CallSyntax::Harmony) return sequence({harmony_call_header(tool.name), json});
    if (syntax_ == CallSyntax::MistralArgs) {
      const Expression id = sequence({rules_.marker(mistral::kCallId), "[a-zA-Z0-9]{9}"});
      const bool has_ids = plan_->marker_tokens.contains(std::string(mistral::kCallId));
      return sequence({literal(tool.name), has_ids ? maybe(id) : ebnf::kEmpty,
                       rules_.marker(mistral::kArguments), json});
    }
    const Notation notation(rules_, Notation::Kind::Plain);
    const Notation::Punctuation marks = notation.brackets('{', '}');
    return sequence({marks.open, notation.key("name"), literal(quote_json(tool.name)),
                     marks.separator,
                     notation.key(syntax_ == CallSyntax::Llama ? "parameters" : "arguments"), json,
                     marks.close});
  }

  // The model names the recipient after the channel, and its template before.
  Expression harmony_call_header(const std::string& name) {
    using namespace harmony;
    const Expression recipient = literal(fmt::format(" to={}{}", kFunctions, name));
    const Expression channel = sequence({rules_.marker(kChannel), literal("commentary")});
    const Expression type =
        sequence({literal(" "), maybe(rules_.marker(kConstrain)), literal("json")});
    return sequence(
        {*ebnf::choice({sequence({channel, recipient}), sequence({recipient, channel})}),
         maybe(type), rules_.marker(kMessage)});
  }

  Expression arguments(const ReplyPlan::Tool& tool, Notation::Kind notation) {
    try {
      const Json schema = parse_json(tool.schema, "the schema");
      return write_schema_rules(rules_, {&schema, tool.is_strict}, notation, json_type::kObject);
    } catch (const Error& error) {
      fail("tool {:.80}: {}", quote_json(tool.name), error.what());
    }
  }

  const ReplyPlan* plan_;
  CallSyntax syntax_;
  ebnf::Rules rules_;
  CallMarkers markers_;
  Possible content_;
};

}  // namespace

std::string write_reply_grammar(const ReplyPlan& plan) { return ReplyWriter(plan).write(); }

}  // namespace weft
