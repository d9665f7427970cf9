// Fits a client's messages and tools to a template, one small rewriting at a time.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "text/reply/chat_format.h"
#include "text/reply/markers.h"

namespace weft {
namespace {

using History = Json::array_t;

// Empty unless the member is a string.
std::string_view text_at(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  if (found == object.end() || !found->is_string()) return {};
  return found->get_ref<const std::string&>();
}

std::string as_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool is_from(const Json& message, std::string_view role) {
  return text_at(message, "role") == role;
}

bool has_calls(const Json& message) { return message.contains("tool_calls"); }

Json new_message(std::string_view role, std::string_view content) {
  Json message;
  message["role"] = role;
  message["content"] = content;
  return message;
}

void append_paragraph(Json& message, const char* key, std::string_view text) {
  if (text.empty()) return;
  if (!message[key].is_string()) message[key] = "";
  auto& whole = message[key].get_ref<std::string&>();
  if (!whole.empty()) whole += "\n\n";
  whole += text;
}

// Templates test whether these are present, not whether they hold anything.
void drop_empty_fields(History& history) {
  for (Json& message : history) {
    if (has_calls(message) && message["tool_calls"].empty()) message.erase("tool_calls");
    if (text_at(message, "reasoning_content").empty()) message.erase("reasoning_content");
  }
}

// Leaves at most one system message at the start, and later ones only where they are shown.
History settle_system(History history, const HistoryQuirks& quirks) {
  History settled;
  for (Json& message : history) {
    if (is_from(message, "developer")) message["role"] = "system";
    if (is_from(message, "system") && !settled.empty()) {
      if (settled.size() == 1 && is_from(settled[0], "system")) {
        append_paragraph(settled[0], "content", text_at(message, "content"));
        continue;
      }
      if (quirks.no_late_system) message["role"] = "user";
    }
    settled.push_back(std::move(message));
  }
  if (quirks.no_system && is_from(settled[0], "system")) settled[0]["role"] = "user";
  return settled;
}

// Calls and their results stand outside the alternation, as Mistral's templates count it.
History alternate_roles(History history) {
  History turns;
  bool user_is_next = true;
  for (Json& message : history) {
    const bool is_user = is_from(message, "user");
    if (!is_user && (!is_from(message, "assistant") || has_calls(message))) {
      turns.push_back(std::move(message));
      continue;
    }
    if (is_user != user_is_next) {
      if (!turns.empty() && turns.back()["role"] == message["role"] && !has_calls(turns.back())) {
        append_paragraph(turns.back(), "content", text_at(message, "content"));
        continue;
      }
      turns.push_back(is_user ? new_message("assistant", "OK.") : new_message("user", ""));
    }
    turns.push_back(std::move(message));
    user_is_next = !is_user;
  }
  return turns;
}

// Puts the system message where the template had it while the last user's message was the last.
void keep_system_in_view(History& history) {
  if (!is_from(history[0], "system") || is_from(history.back(), "user")) return;
  const auto user = std::find_if(history.rbegin(), history.rend(),
                                 [](const Json& message) { return is_from(message, "user"); });
  if (user == history.rend()) return;
  (*user)["content"] =
      fmt::format("{}\n\n{}", text_at(history[0], "content"), text_at(*user, "content"));
  history.erase(history.begin());
}

// An assistant's calls and the results that follow them, or any other one message.
struct Round {
  Json message;
  std::vector<History> results;  // For each call. Those that name no call go with the last.
};

std::vector<Round> split_into_rounds(History history) {
  std::vector<Round> rounds;
  std::unordered_map<std::string, size_t> places;
  for (Json& message : history) {
    if (is_from(message, "tool") && !places.empty()) {
      Round& round = rounds.back();
      const auto place = places.find(std::string(text_at(message, "tool_call_id")));
      const size_t index = place == places.end() ? round.results.size() - 1 : place->second;
      if (place != places.end() && text_at(message, "name").empty()) {
        message["name"] = text_at(round.message["tool_calls"][index]["function"], "name");
      }
      round.results[index].push_back(std::move(message));
      continue;
    }
    places = {};
    Round& round = rounds.emplace_back();
    round.message = std::move(message);
    if (!has_calls(round.message)) continue;
    for (const Json& call : round.message["tool_calls"]) {
      places.emplace(text_at(call, "id"), round.results.size());
      round.results.emplace_back();
    }
  }
  return rounds;
}

// Mistral's templates insist on nine letters and digits.
void shorten_call_ids(Round& round, size_t& calls_so_far) {
  for (size_t i = 0; i < round.results.size(); ++i) {
    Json& call = round.message["tool_calls"][i];
    const std::string_view own = text_at(call, "id");
    const bool fits = own.size() == 9 && std::ranges::all_of(own, [](unsigned char letter) {
                        return std::isalnum(letter) != 0;
                      });
    ++calls_so_far;
    if (!fits) call["id"] = fmt::format("c{:08}", calls_so_far);
    for (Json& result : round.results[i]) result["tool_call_id"] = call["id"];
  }
}

// Phi-4-mini's template knows nothing of calls.
void spell_out_calls(Json& message) {
  const auto [open, close] = call_markers(CallSyntax::Phi);
  std::string list;
  for (Json& call : message["tool_calls"]) {
    const Json& function = call["function"];
    const std::string_view arguments = text_at(function, "arguments");
    list +=
        fmt::format(R"({}{{"name": {}, "arguments": {}}})", list.empty() ? "" : ", ",
                    quote_json(text_at(function, "name")), arguments.empty() ? "{}" : arguments);
  }
  message["content"] = fmt::format("{}{}[{}]{}", text_at(message, "content"), open, list, close);
  message.erase("tool_calls");
}

void move_results_onto_calls(Round& round) {
  for (History& results : round.results) {
    for (const Json& result : results) {
      Json response;
      response["name"] = text_at(result, "name");
      response["response"] = text_at(result, "content");
      round.message["tool_responses"].push_back(std::move(response));
    }
    results.clear();
  }
}

void adapt_calls(Round& round, const ChatFormat& format, History& history) {
  using enum CallSyntax;
  Json& message = round.message;
  const std::string content(text_at(message, "content"));
  if (format.calls == Phi) spell_out_calls(message);
  if (format.quirks.results_on_calls) move_results_onto_calls(round);
  // These have no place for an answer before a call, so it becomes a thought or a turn of its own.
  if (!content.empty() && (format.calls == Harmony || format.calls == Gemma)) {
    append_paragraph(message, "reasoning_content", content);
    message["content"] = "";
  }
  if (!content.empty() && format.calls == Llama) {
    history.push_back(new_message("assistant", content));
    message["content"] = "";
  }

  const bool one_at_a_time = format.calls == Llama || format.calls == Harmony;
  Json calls = one_at_a_time ? std::exchange(message["tool_calls"], nullptr) : Json();
  history.push_back(std::move(message));
  // Many templates show no ids, so only their order tells which call a result answers.
  for (size_t i = 0; i < round.results.size(); ++i) {
    if (one_at_a_time) {
      if (i > 0) history.push_back(new_message("assistant", ""));
      history.back()["tool_calls"].push_back(std::move(calls[i]));
    }
    std::ranges::move(round.results[i], std::back_inserter(history));
  }
}

History adapt_rounds(History history, const ChatFormat& format) {
  History adapted;
  size_t calls_so_far = 0;
  for (Round& round : split_into_rounds(std::move(history))) {
    if (format.calls == CallSyntax::MistralList || format.calls == CallSyntax::MistralArgs) {
      shorten_call_ids(round, calls_so_far);
    }
    if (round.results.empty()) {
      adapted.push_back(std::move(round.message));
    } else {
      adapt_calls(round, format, adapted);
    }
  }
  return adapted;
}

// Phi-4-mini's template takes them as text on the system message.
void put_tools_on_system(History& history, const Json& tools) {
  if (!is_from(history[0], "system")) {
    history.insert(history.begin(),
                   new_message("system", "You are a helpful assistant with some tools."));
  }
  Json functions = Json::array();
  for (const Json& tool : tools) functions.push_back(tool.value("function", tool));
  history[0]["tools"] = as_text(functions);
}

// Mistral's templates take reasoning only as a block of the content.
void put_reasoning_in_blocks(History& history) {
  for (Json& message : history) {
    if (!is_from(message, "assistant") || !message.contains("reasoning_content")) continue;
    Json blocks;
    blocks[0]["type"] = "thinking";
    blocks[0]["thinking"] = text_at(message, "reasoning_content");
    blocks[1]["type"] = "text";
    blocks[1]["text"] = text_at(message, "content");
    message["content"] = std::move(blocks);
  }
}

// gpt-oss's template joins the default of a choice to its own text, which only a string allows.
void spell_out_defaults(Json& properties) {
  for (Json& property : properties) {
    const bool is_choice = property.contains("enum") || property.contains("oneOf");
    if (is_choice && property.contains("default") && !property["default"].is_string()) {
      property["default"] = as_text(property["default"]);
    }
  }
}

}  // namespace

void adapt_tools(const ChatFormat& format, Json& tools) {
  if (format.calls != CallSyntax::Harmony) return;
  for (Json& tool : tools) {
    if (!tool.contains("function") || !tool["function"].is_object()) continue;
    Json& function = tool["function"];
    if (text_at(function, "description").empty()) function["description"] = "";
    if (function["parameters"].contains("properties")) {
      spell_out_defaults(function["parameters"]["properties"]);
    }
  }
}

void adapt_history(const ChatFormat& format, Json& messages, const Json& tools) {
  if (!messages.is_array() || messages.empty()) return;
  auto& history = messages.get_ref<History&>();
  drop_empty_fields(history);
  history = settle_system(std::move(history), format.quirks);
  if (format.quirks.roles_alternate) history = alternate_roles(std::move(history));
  if (format.quirks.system_needs_user) keep_system_in_view(history);
  history = adapt_rounds(std::move(history), format);
  if (format.calls == CallSyntax::Phi && !tools.empty()) put_tools_on_system(history, tools);
  if (format.reasoning_open == mistral::kThink) put_reasoning_in_blocks(history);
}

}  // namespace weft
