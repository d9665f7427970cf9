#include "request_json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "server/api/sampling_fields.h"
#include "text/utf8.h"

namespace weft::cli {
namespace {

Message chat_message(const RequestField& field) {
  const auto part = [&](const char* key) -> const Json& {
    if (!field.json().contains(key)) field.refuse("an object with a role and content");
    return field.json()[key];
  };
  const RequestField role("a message's role", part("role"));
  const RequestField content("a message's content", part("content"));
  for (const auto& [key, value] : field.json().get_ref<const Json::object_t&>()) {
    if (key == "role" || key == "content" || value.is_null()) continue;
    fail("a message has the unknown key {:.60}; keep only role and content", quote_json(key));
  }
  return {role.one_of({"system", "user", "assistant"}), content.text()};
}

std::vector<Message> chat_messages(const RequestField& field) {
  if (!field.is_list()) field.refuse("a list of objects with a role and content");
  std::vector<Message> messages;
  field.for_each("a message", [&](const auto& one) { messages.push_back(chat_message(one)); });
  return messages;
}

void read_line_prompt(RequestObject& line, Request& request) {
  if (const auto prompt = line.find("prompt"); prompt && prompt->is_text()) {
    request.prompt = prompt->text();
  } else if (prompt) {
    if (!prompt->is_list()) prompt->refuse("text or a list of token ids");
    request.prompt = read_token_ids(*prompt);
  }
  if (const auto messages = line.find("messages")) request.prompt = chat_messages(*messages);
}

void read_line_settings(RequestObject& line, Request& request) {
  for (const std::string_view key : {"max_tokens", "max_completion_tokens"}) {
    if (const auto limit = line.find(key)) request.sampling.max_tokens = limit->whole();
  }
  if (const auto seed = line.find("seed")) request.sampling.seed = seed->whole<uint64_t>();
  if (const auto top_k = line.find("top_k")) request.sampling.top_k = top_k->whole();
  read_sampling_fields(line, request.sampling);
  read_logprob_fields(line, request.sampling);
  if (const auto n = line.find("n")) request.n = n->whole();
  if (const auto priority = line.find("priority")) request.priority = priority->whole();
  request.cache_salt = line.text("cache_salt");
}

void check_request_keys(const Json& object, const std::vector<std::string_view>& known_keys) {
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (std::ranges::count(known_keys, key) > 0) continue;
    std::string names;
    for (const std::string_view known : known_keys) {
      names += fmt::format("{}{}", names.empty() ? "" : ", ", known);
    }
    fail("{:.60} is an unknown key; the keys are {}", quote_json(key), names);
  }
}

// Null if it is unset.
const Json* find_set_key(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

}  // namespace

Json parse_request_line(std::string_view line) {
  if (!is_valid_utf8(line)) fail("it is not valid UTF-8; save the file as UTF-8");
  // The parser would take it for the end, and ignore the rest.
  if (line.find('\0') != line.npos) fail("it holds a zero byte; save the file as UTF-8 text");
  Json object;
  try {
    object = parse_json(line, "it");
  } catch (const Error& error) {
    // To the parser, every line is the first.
    constexpr std::string_view kFirstLine = "line 1, ";
    std::string message = error.what();
    const size_t place = message.find(kFirstLine);
    if (place != message.npos) message.erase(place, kFirstLine.size());
    fail("{}; write one object on each line, and end lines with LF or CRLF", message);
  }
  if (!object.is_object()) RequestField("it", object).refuse(R"(one object, as {"prompt": "Hi"})");
  return object;
}

Json request_id(const Json& object) {
  const Json* id = find_set_key(object, "id");
  if (!id) return nullptr;
  if (id->is_number_float() && std::abs(id->get<double>()) >= kLargestExactDouble) {
    fail("id is a number too long to be echoed exactly; put it in quotes");
  }
  return *id;
}

Request request_from_json(const Json& object, const SamplingParams& defaults) {
  Request request;
  request.sampling = defaults;
  RequestObject line(RequestField("", object));
  line.ignore({"id"});
  read_line_prompt(line, request);
  read_line_settings(line, request);
  check_request_keys(object, line.known_keys());
  const bool has_prompt = find_set_key(object, "prompt") != nullptr;
  if (has_prompt == (find_set_key(object, "messages") != nullptr)) {
    fail("it has {} messages; give one of them", has_prompt ? "both prompt and" : "no prompt or");
  }
  return request;
}

}  // namespace weft::cli
