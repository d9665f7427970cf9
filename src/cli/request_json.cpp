#include "request_json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "text/utf8.h"

namespace weft::cli {
namespace {

// Beyond this, a number that was parsed as a double may have lost digits.
constexpr double kLargestExactDouble = 0x1p53;

// A value with the name that an error gives it.
struct RequestField {
  std::string_view name;
  const Json& value;

  [[noreturn]] void refuse(std::string_view expected) const {
    const std::string shown = value.dump();
    fail("{} is {:.60}{}, but must be {}", name, shown, shown.size() > 60 ? "..." : "", expected);
  }

  std::string text() const {
    if (!value.is_string()) refuse("text");
    return value.get<std::string>();
  }

  bool flag() const {
    if (!value.is_boolean()) refuse("true or false");
    return value.get<bool>();
  }

  float number() const {
    if (!value.is_number()) refuse("a number");
    return static_cast<float>(value.get<double>());
  }

  template <class T = int>
  T whole() const {
    if (value.is_number_unsigned()) {
      if (std::in_range<T>(value.get<uint64_t>())) return value.get<T>();
    } else if (value.is_number()) {
      // Data frames write 16.0 for 16 in a column that has gaps.
      const double real = value.get<double>();
      const bool is_exact = real == std::trunc(real) && std::abs(real) < kLargestExactDouble;
      if (is_exact && std::in_range<T>(static_cast<int64_t>(real))) return static_cast<T>(real);
    }
    refuse(std::is_signed_v<T> ? "a whole number of up to nine digits"
                               : "a whole number, not negative");
  }
};

std::vector<TokenId> prompt_token_ids(const RequestField& field) {
  if (!field.value.is_array()) field.refuse("text or a list of token ids");
  std::vector<TokenId> tokens;
  tokens.reserve(field.value.size());
  for (const Json& token : field.value) {
    tokens.push_back(RequestField{"a token id in prompt", token}.whole<TokenId>());
  }
  return tokens;
}

Message chat_message(const RequestField& field) {
  const auto part = [&](const char* key) -> const Json& {
    if (!field.value.contains(key)) field.refuse("an object with a role and content");
    return field.value[key];
  };
  const RequestField role{"a message's role", part("role")};
  const RequestField content{"a message's content", part("content")};
  for (const auto& [key, value] : field.value.get_ref<const Json::object_t&>()) {
    if (key == "role" || key == "content" || value.is_null()) continue;
    fail("a message has the unknown key {:.60}; keep only role and content", quote_json(key));
  }
  std::string speaker = role.text();
  if (speaker != "system" && speaker != "user" && speaker != "assistant") {
    role.refuse("system, user or assistant");
  }
  return {std::move(speaker), content.text()};
}

std::vector<Message> chat_messages(const RequestField& field) {
  if (!field.value.is_array()) field.refuse("a list of objects with a role and content");
  std::vector<Message> messages;
  for (const Json& message : field.value) messages.push_back(chat_message({"a message", message}));
  return messages;
}

std::vector<std::string> stop_strings(const RequestField& field) {
  if (field.value.is_string()) return {field.text()};
  if (!field.value.is_array()) field.refuse("text or a list of texts");
  std::vector<std::string> stops;
  for (const Json& stop : field.value) stops.push_back(RequestField{"a stop string", stop}.text());
  return stops;
}

std::map<TokenId, float> token_biases(const RequestField& field) {
  if (!field.value.is_object()) field.refuse(R"(an object such as {"42": -100})");
  std::map<TokenId, float> biases;
  for (const auto& [key, bias] : field.value.get_ref<const Json::object_t&>()) {
    TokenId token = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), token);
    if (error != std::errc() || end != key.data() + key.size()) {
      fail("a key in logit_bias is {:.60}, but must be a token id", quote_json(key));
    }
    if (!bias.is_null()) biases[token] = RequestField{"a bias in logit_bias", bias}.number();
  }
  return biases;
}

// OpenAI's completions take a count, and its chats take true with the count in top_logprobs.
std::optional<int> logprob_count(const RequestField& field) {
  if (!field.value.is_boolean()) return field.whole();
  return field.flag() ? std::optional(0) : std::nullopt;
}

struct RequestKey {
  std::string_view name;
  void (*set)(Request& r, const RequestField& f);
};

// Applied in this order, whatever the line's.
constexpr RequestKey kRequestKeys[] = {
    {"id", [](auto&, auto&) {}},
    {"prompt",
     [](auto& r, auto& f) {
       if (f.value.is_string()) {
         r.prompt = f.text();
       } else {
         r.prompt = prompt_token_ids(f);
       }
     }},
    {"messages", [](auto& r, auto& f) { r.prompt = chat_messages(f); }},
    {"max_tokens", [](auto& r, auto& f) { r.sampling.max_tokens = f.whole(); }},
    {"max_completion_tokens", [](auto& r, auto& f) { r.sampling.max_tokens = f.whole(); }},
    {"temperature", [](auto& r, auto& f) { r.sampling.temperature = f.number(); }},
    {"top_k", [](auto& r, auto& f) { r.sampling.top_k = f.whole(); }},
    {"top_p", [](auto& r, auto& f) { r.sampling.top_p = f.number(); }},
    {"min_p", [](auto& r, auto& f) { r.sampling.min_p = f.number(); }},
    {"seed", [](auto& r, auto& f) { r.sampling.seed = f.template whole<uint64_t>(); }},
    {"stop", [](auto& r, auto& f) { r.sampling.stop = stop_strings(f); }},
    {"repetition_penalty", [](auto& r, auto& f) { r.sampling.repetition_penalty = f.number(); }},
    {"presence_penalty", [](auto& r, auto& f) { r.sampling.presence_penalty = f.number(); }},
    {"frequency_penalty", [](auto& r, auto& f) { r.sampling.frequency_penalty = f.number(); }},
    {"logit_bias", [](auto& r, auto& f) { r.sampling.logit_bias = token_biases(f); }},
    {"logprobs", [](auto& r, auto& f) { r.sampling.logprobs = logprob_count(f); }},
    {"top_logprobs", [](auto& r, auto& f) { r.sampling.logprobs = f.whole(); }},
    {"ignore_eos", [](auto& r, auto& f) { r.sampling.ignore_eos = f.flag(); }},
    {"n", [](auto& r, auto& f) { r.n = f.whole(); }},
    {"priority", [](auto& r, auto& f) { r.priority = f.whole(); }},
    {"cache_salt", [](auto& r, auto& f) { r.cache_salt = f.text(); }},
};

void check_request_keys(const Json& object) {
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (std::ranges::count(kRequestKeys, key, &RequestKey::name) > 0) continue;
    std::string names;
    for (const RequestKey& known : kRequestKeys) {
      names += fmt::format("{}{}", names.empty() ? "" : ", ", known.name);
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
  if (!object.is_object()) RequestField{"it", object}.refuse(R"(one object, as {"prompt": "Hi"})");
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
  check_request_keys(object);
  const bool has_prompt = find_set_key(object, "prompt") != nullptr;
  if (has_prompt == (find_set_key(object, "messages") != nullptr)) {
    fail("it has {} messages; give one of them", has_prompt ? "both prompt and" : "no prompt or");
  }
  Request request;
  request.sampling = defaults;
  for (const RequestKey& key : kRequestKeys) {
    if (const Json* value = find_set_key(object, key.name)) key.set(request, {key.name, *value});
  }
  return request;
}

}  // namespace weft::cli
