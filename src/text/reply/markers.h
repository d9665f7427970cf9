#pragma once

#include <string_view>

#include "text/reply/chat_format.h"

// The spellings that the reply parser reads and that grammars force. A marker is the one token that
// Tokenizer::find gives for it, if there is one, and ordinary text only if there is none.
namespace weft {

// What stands around calls. Either may be empty.
struct CallMarkers {
  std::string_view open;
  std::string_view close;
};

constexpr CallMarkers call_markers(CallSyntax syntax) {
  switch (syntax) {
    case CallSyntax::Hermes:
    case CallSyntax::QwenXml: return {"<tool_call>", "</tool_call>"};
    case CallSyntax::Llama: return {"<|python_tag|>", ""};  // Which the model may leave out.
    case CallSyntax::MistralList:
    case CallSyntax::MistralArgs: return {"[TOOL_CALLS]", ""};
    case CallSyntax::Phi: return {"<|tool_call|>", "<|/tool_call|>"};
    case CallSyntax::Gemma: return {"<|tool_call>", "<tool_call|>"};
    case CallSyntax::Harmony:
    case CallSyntax::None: break;
  }
  return {};
}

// These are ordinary text in every vocabulary.
namespace qwen_xml {
inline constexpr std::string_view kFunction = "<function=";
inline constexpr std::string_view kFunctionEnd = "</function>";
inline constexpr std::string_view kParameter = "<parameter=";
inline constexpr std::string_view kParameterEnd = "</parameter>";
}  // namespace qwen_xml

namespace mistral {
inline constexpr std::string_view kCallId = "[CALL_ID]";
inline constexpr std::string_view kArguments = "[ARGS]";
inline constexpr std::string_view kThink = "[THINK]";
}  // namespace mistral

namespace gemma {
inline constexpr std::string_view kQuote = "<|\"|>";
inline constexpr std::string_view kCallPrefix = "call:";  // Ordinary text.
inline constexpr std::string_view kResponse = "<|tool_response>";
}  // namespace gemma

namespace harmony {
inline constexpr std::string_view kStart = "<|start|>";
inline constexpr std::string_view kChannel = "<|channel|>";
inline constexpr std::string_view kConstrain = "<|constrain|>";
inline constexpr std::string_view kMessage = "<|message|>";
inline constexpr std::string_view kEnd = "<|end|>";
inline constexpr std::string_view kCall = "<|call|>";
inline constexpr std::string_view kReturn = "<|return|>";
inline constexpr std::string_view kFunctions = "functions.";  // Ordinary text, before a name.
}  // namespace harmony

// Ordinary text that belongs to the reasoning's opening marker and follows it: Gemma's channel
// name.
constexpr std::string_view reasoning_label(std::string_view reasoning_open) {
  return reasoning_open == "<|channel>" ? "thought" : "";
}

// Whether templates put newlines around the reasoning, which are no part of it or of the answer.
constexpr bool pads_reasoning(std::string_view reasoning_open) {
  return !reasoning_open.empty() && reasoning_open != mistral::kThink;
}

}  // namespace weft
