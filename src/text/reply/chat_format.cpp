#include "text/reply/chat_format.h"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <span>

#include "base/error.h"
#include "text/reply/markers.h"

namespace weft {
namespace {

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

CallSyntax find_call_syntax(std::string_view source) {
  using enum CallSyntax;
  const auto has = [&](std::string_view part) { return mentions(source, part); };
  if (has(harmony::kChannel) && has(harmony::kCall)) return Harmony;
  if (has(call_markers(Gemma).open)) return Gemma;
  if (has(call_markers(MistralList).open)) {
    return has(mistral::kArguments) ? MistralArgs : MistralList;
  }
  if (has(call_markers(Hermes).open)) {
    if (has(qwen_xml::kFunction) && has(qwen_xml::kParameter)) return QwenXml;
    // Other families mention the same marker, but write XML of their own.
    return has("<arg_key>") || has("<invoke") || has("<tool_calls>") ? None : Hermes;
  }
  if (has("ipython") && has("\"parameters\": ") && !has(qwen_xml::kFunction)) return Llama;
  return has("<|tool|>") && has("<|/tool|>") ? Phi : None;
}

// Renders a chat with these roles. Says whether it shows them all, or nothing if it is refused.
std::optional<bool> shows_all(const ChatTemplate& chat_template,
                              std::initializer_list<const char*> roles) {
  std::vector<Message> messages;
  for (const char* role : roles) {
    messages.push_back({.role = role, .content = fmt::format("probe{}", messages.size())});
  }
  try {
    const std::string text = chat_template.render(std::span<const Message>(messages)).text.text;
    return std::ranges::all_of(messages,
                               [&](const Message& one) { return mentions(text, one.content); });
  } catch (const Error&) {
    return std::nullopt;
  }
}

HistoryQuirks find_quirks(const ChatTemplate& chat_template) {
  const auto takes = [&](std::initializer_list<const char*> roles) {
    return shows_all(chat_template, roles).value_or(false);
  };
  // A template that insists on tools cannot be questioned without them.
  if (!takes({"user"})) return {};
  const bool has_system = takes({"system", "user"});
  return {
      .no_system = !has_system,
      .no_late_system = !takes({"user", "assistant", "system", "user"}),
      .system_needs_user = has_system && takes({"user", "assistant"}) &&
                           shows_all(chat_template, {"system", "user", "assistant"}) == false,
      .roles_alternate = !takes({"user", "user"}),
  };
}

std::string_view name_of(CallSyntax syntax) {
  switch (syntax) {
    case CallSyntax::Hermes: return "Hermes";
    case CallSyntax::QwenXml: return "Qwen XML";
    case CallSyntax::Llama: return "Llama";
    case CallSyntax::MistralList: return "Mistral list";
    case CallSyntax::MistralArgs: return "Mistral [ARGS]";
    case CallSyntax::Phi: return "Phi";
    case CallSyntax::Gemma: return "Gemma";
    case CallSyntax::Harmony: return "Harmony";
    case CallSyntax::None: break;
  }
  return "no";
}

}  // namespace

ChatFormat detect_chat_format(const ChatTemplate& chat_template) {
  static constexpr std::pair<std::string_view, std::string_view> kReasoningMarkers[] = {
      {"<think>", "</think>"}, {mistral::kThink, "[/THINK]"}, {"<|channel>", "<channel|>"}};
  const std::string& source = chat_template.source();
  ChatFormat format;
  format.calls = find_call_syntax(source);
  format.quirks = find_quirks(chat_template);
  format.quirks.results_on_calls =
      format.calls == CallSyntax::Gemma && !mentions(source, "tool_call_id");
  if (format.calls == CallSyntax::Harmony) return format;
  for (const auto& [open, close] : kReasoningMarkers) {
    if (!mentions(source, open) && !mentions(source, close)) continue;
    format.reasoning_open = open;
    format.reasoning_close = close;
  }
  return format;
}

std::string describe(const ChatFormat& format) {
  std::string reasoning = "no reasoning";
  if (format.calls == CallSyntax::Harmony) reasoning = "reasoning in channels";
  if (!format.reasoning_open.empty()) reasoning = "reasoning in " + format.reasoning_open;
  return fmt::format("{} tool calls, {}", name_of(format.calls), reasoning);
}

std::vector<TokenId> reply_end_tokens(const ChatFormat& format, const Tokenizer& tokenizer,
                                      std::vector<TokenId> usual) {
  const auto add = [&](std::initializer_list<std::string_view> markers) {
    for (const std::string_view marker : markers) {
      const std::optional<TokenId> token = tokenizer.find(marker);
      if (token && std::ranges::count(usual, *token) == 0) usual.push_back(*token);
    }
  };
  if (format.calls == CallSyntax::Llama) add({"<|eot_id|>", "<|eom_id|>"});
  if (format.calls == CallSyntax::Phi) add({"<|end|>"});
  if (format.calls == CallSyntax::Gemma) add({"<turn|>", gemma::kResponse});
  if (format.calls == CallSyntax::Harmony) {
    add({harmony::kReturn, harmony::kCall});
    if (const std::optional<TokenId> end = tokenizer.find(harmony::kEnd)) std::erase(usual, *end);
  }
  return usual;
}

ReplyStart reply_start(const ChatFormat& format, std::string_view generation_prompt) {
  if (format.reasoning_open.empty()) return ReplyStart::Fresh;
  const size_t open = generation_prompt.rfind(format.reasoning_open);
  const size_t from = open == std::string_view::npos ? 0 : open;
  if (mentions(generation_prompt.substr(from), format.reasoning_close)) return ReplyStart::Answer;
  return open == std::string_view::npos ? ReplyStart::Fresh : ReplyStart::Reasoning;
}

}  // namespace weft
