#include "text/chat_template.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "formats/gguf.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/landmarks.h"
#include "text/jinja/parser.h"
#include "text/utf8.h"

namespace weft {
namespace {

using jinja::Dict;
using jinja::Kind;
using jinja::List;
using jinja::Origin;
using jinja::Text;
using jinja::Value;

constexpr std::string_view kKnownRoles[] = {"system",   "developer", "user",  "assistant",  "tool",
                                            "function", "ipython",   "model", "observation"};

// Null if `json` is not an object, or if the member is absent or null.
const Json* member(const Json& json, std::string_view key) {
  if (!json.is_object()) return nullptr;
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
    if (name == key) return value.is_null() ? nullptr : &value;
  }
  return nullptr;
}

const std::string* string_member(const Json& json, std::string_view key) {
  const Json* value = member(json, key);
  return value ? value->get_ptr<const std::string*>() : nullptr;
}

// Turns one untrusted input into template values, and raises the budget by its size.
class Importer {
 public:
  explicit Importer(jinja::Budget& budget, int message = jinja::kNoMessage)
      : budget_(budget), origin_{.message = message, .untrusted = true} {}

  Value string(std::string_view bytes) const {
    budget_.allow_for_input(kBytesPerValue + bytes.size());
    return Value(Text(repair_utf8(bytes), origin_)).with_origin(origin_);
  }

  Value value(const Json& json) const {
    const jinja::Budget::Level level;
    budget_.allow_for_input(kBytesPerValue);
    if (json.is_string()) return string(json.get_ref<const std::string&>());
    if (json.is_array()) return list(json, &Importer::value);
    if (json.is_object()) return dict(entries(json));
    return scalar(json).with_origin(origin_);
  }

  Value message(const Json& json, std::string_view role) const {
    const Json* reasoning = member(json, "reasoning_content");
    if (!reasoning) reasoning = member(json, "thinking");
    if (!reasoning) reasoning = member(json, "reasoning");

    auto fields = Dict::make();
    fields->message = origin_.message;
    if (reasoning) fields->set(string("thinking"), value(*reasoning));
    for (const auto& [key, field] : json.get_ref<const Json::object_t&>()) {
      if (field.is_null()) continue;
      const bool holds_calls = key == "tool_calls" && field.is_array();
      fields->set(string(key), holds_calls ? list(field, &Importer::tool_call) : value(field));
    }
    if (reasoning) fields->set(string("reasoning_content"), value(*reasoning));
    for (const std::string_view known : kKnownRoles) {
      if (role == known) fields->set(Text("role"), Text(known));
    }
    return dict(std::move(fields));
  }

 private:
  static constexpr size_t kBytesPerValue = 8;

  static Value scalar(const Json& json) {
    if (const auto* flag = json.get_ptr<const bool*>()) return Value::boolean(*flag);
    if (const auto* real = json.get_ptr<const double*>()) return Value::real(*real);
    if (const auto* large = json.get_ptr<const uint64_t*>())
      return *large > INT64_MAX ? Value::huge_integer(*large) : Value::integer(*large);
    if (const auto* integer = json.get_ptr<const int64_t*>()) return Value::integer(*integer);
    return Value::none();
  }

  Value list(const Json& json, Value (Importer::*convert)(const Json&) const) const {
    auto items = List::make();
    for (const Json& item : json.get_ref<const Json::array_t&>())
      items->push((this->*convert)(item));
    return Value::sequence(Kind::kList, std::move(items)).with_origin(origin_);
  }

  std::shared_ptr<Dict> entries(const Json& json) const {
    auto result = Dict::make();
    for (const auto& [key, item] : json.get_ref<const Json::object_t&>())
      result->set(string(key), value(item));
    return result;
  }

  Value dict(std::shared_ptr<Dict> fields) const {
    return Value::mapping(Kind::kDict, std::move(fields)).with_origin(origin_);
  }

  // The name and arguments are under "function", or else in the call itself.
  Value tool_call(const Json& json) const {
    if (!json.is_object()) return value(json);
    const jinja::Budget::Level level;
    auto fields = Dict::make();
    for (const auto& [key, field] : json.get_ref<const Json::object_t&>()) {
      const bool is_encoded = key == "arguments" && field.is_string();
      fields->set(string(key), key == "function" ? tool_call(field)
                               : is_encoded      ? arguments(field.get_ref<const std::string&>())
                                                 : value(field));
    }
    return dict(std::move(fields));
  }

  Value arguments(std::string_view encoded) const {
    if (encoded.empty()) return dict(Dict::make());
    const std::string name =
        fmt::format("`arguments` of a tool call in messages[{}]", int{origin_.message});
    const Json parsed = parse_json(repair_utf8(encoded), name);
    if (!parsed.is_object()) fail("{} must hold a JSON object, not {}", name, parsed.type_name());
    return value(parsed);
  }

  jinja::Budget& budget_;
  Origin origin_;
};

std::vector<std::string> roles_of(const Json& messages) {
  if (!messages.is_array()) fail("messages must be a list, not {}", messages.type_name());
  if (messages.empty()) fail("messages is empty; give at least one message");
  std::vector<std::string> roles;
  for (const Json& message : messages.get_ref<const Json::array_t&>()) {
    const std::string* role = string_member(message, "role");
    if (!role) fail("messages[{}] must be an object with a string as its role", roles.size());
    roles.push_back(*role);
  }
  return roles;
}

void import_variables(const Json& extra, jinja::Budget& budget, Dict& variables) {
  if (!extra.is_object()) fail("template variables must be an object, not {}", extra.type_name());
  const Importer importer(budget);
  for (const auto& [name, value] : extra.get_ref<const Json::object_t&>()) {
    if (name == "messages" || name == "tools" || name == "add_generation_prompt")
      fail("'{}' cannot be a template variable; give it as a setting of its own", name);
    variables.set(importer.string(name), importer.value(value));
  }
}

MarkedText mark(const Text& text) {
  MarkedText marked{.text = std::string(text.view())};
  size_t begin = 0;
  for (const jinja::Run& run : text.runs()) {
    if (run.origin.untrusted) {
      if (marked.untrusted.empty() || marked.untrusted.back().end != begin)
        marked.untrusted.push_back({begin, begin});
      marked.untrusted.back().end = run.end;
    }
    begin = run.end;
  }
  return marked;
}

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;  // A link that leads nowhere counts, so that reading it says why.
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

// Null if there is no such file.
Json read_optional_object(const std::filesystem::path& path) {
  return is_file(path) ? read_json_object(path) : Json();
}

void add_special_tokens(const Json& config, std::map<std::string, std::string>& tokens) {
  if (!config.is_object()) return;
  for (const auto& [name, value] : config.get_ref<const Json::object_t&>()) {
    const std::string* text =
        value.is_string() ? value.get_ptr<const std::string*>() : string_member(value, "content");
    if (text && name.ends_with("_token")) tokens[name] = *text;
  }
}

}  // namespace

// What a model's files hold, before parsing.
struct ChatTemplate::Sources {
  std::filesystem::path file;
  std::optional<std::string> default_template;
  std::optional<std::string> tool_use;
  std::map<std::string, std::string> special_tokens;

  bool empty() const { return !default_template && !tool_use; }

  void replace(const std::filesystem::path& path) {
    file = path;
    default_template = read_text_file(path);
    tool_use.reset();
    if (default_template->find("messages") == std::string::npos)
      fail("{} is not a chat template: it makes no use of `messages`", path.string());
  }

  void read(const Json& config, const std::filesystem::path& path) {
    const Json* templates = member(config, "chat_template");
    if (!templates) return;
    file = path;
    if (templates->is_string()) {
      default_template = templates->get_ref<const std::string&>();
      return;
    }
    if (!templates->is_array()) fail("{}: chat_template must be a string or a list", path.string());
    for (const Json& entry : templates->get_ref<const Json::array_t&>()) {
      const std::string* name = string_member(entry, "name");
      const std::string* source = string_member(entry, "template");
      if (!name || !source)
        fail("{}: each entry of chat_template needs a name and a template", path.string());
      if (*name == "default") default_template = *source;
      if (*name == "tool_use") tool_use = *source;
    }
    if (empty()) fail("{}: no chat_template is named default or tool_use", path.string());
  }
};

ChatTemplate::ChatTemplate(std::string_view source,
                           std::map<std::string, std::string> special_tokens)
    : default_(jinja::parse(source)), source_(source), special_tokens_(std::move(special_tokens)) {}

std::optional<ChatTemplate> ChatTemplate::from_sources(const Sources& sources) {
  if (sources.empty()) return std::nullopt;
  ChatTemplate result;
  result.source_ = sources.tool_use ? *sources.tool_use : *sources.default_template;
  result.special_tokens_ = sources.special_tokens;
  try {
    if (sources.default_template) result.default_ = jinja::parse(*sources.default_template);
    if (sources.tool_use) result.tool_use_ = jinja::parse(*sources.tool_use);
  } catch (const Error& error) {
    fail("{}: {}", sources.file.string(), error.what());
  }
  return result;
}

std::optional<ChatTemplate> ChatTemplate::from_folder(const std::filesystem::path& folder,
                                                      const std::filesystem::path& replacement) {
  Sources sources;
  if (const auto path = folder / "additional_chat_templates/tool_use.jinja"; is_file(path)) {
    sources.file = path;
    sources.tool_use = read_text_file(path);
  }
  if (const auto path = folder / "chat_template.jinja"; is_file(path)) {
    sources.file = path;
    sources.default_template = read_text_file(path);
  }
  if (!replacement.empty()) sources.replace(replacement);
  if (const auto path = folder / "chat_template.json"; sources.empty())
    sources.read(read_optional_object(path), path);
  const auto config_path = folder / "tokenizer_config.json";
  const Json config = read_optional_object(config_path);
  if (sources.empty()) sources.read(config, config_path);

  // In transformers the older file wins only if the configuration is old as well.
  const Json older = read_optional_object(folder / "special_tokens_map.json");
  const bool config_wins = member(config, "added_tokens_decoder") != nullptr;
  add_special_tokens(config_wins ? older : config, sources.special_tokens);
  add_special_tokens(config_wins ? config : older, sources.special_tokens);
  return from_sources(sources);
}

std::optional<ChatTemplate> ChatTemplate::from_gguf(const GgufFile& file,
                                                    const std::filesystem::path& replacement) {
  static constexpr std::pair<const char*, const char*> kTokenKeys[] = {
      {"bos_token", "tokenizer.ggml.bos_token_id"},
      {"eos_token", "tokenizer.ggml.eos_token_id"},
      {"unk_token", "tokenizer.ggml.unknown_token_id"},
      {"pad_token", "tokenizer.ggml.padding_token_id"}};
  Sources sources{.file = file.path()};
  sources.default_template = file.string("tokenizer.chat_template");
  sources.tool_use = file.string("tokenizer.chat_template.tool_use");
  if (!replacement.empty()) sources.replace(replacement);
  if (sources.empty()) return std::nullopt;

  const auto tokens = file.strings("tokenizer.ggml.tokens");
  const size_t count = tokens ? tokens->size() : 0;
  for (const auto& [name, key] : kTokenKeys) {
    const std::optional<int64_t> id = file.integer(key);
    if (!id || *id == -1 || *id == UINT32_MAX) continue;  // Converters write -1 for none.
    if (static_cast<uint64_t>(*id) >= count)
      fail("{}: {} is {}, but there are {} tokens", file.path().string(), key, *id, count);
    sources.special_tokens[name] = (*tokens)[*id];
  }
  return from_sources(sources);
}

RenderedChat ChatTemplate::render(const Json& messages, const ChatOptions& options) const {
  const std::vector<std::string> roles = roles_of(messages);
  const bool has_tools = options.tools && !options.tools->is_null();
  if (has_tools && !options.tools->is_array())
    fail("tools must be a list, not {}", options.tools->type_name());
  const jinja::Program* program = has_tools && tool_use_ ? tool_use_.get() : default_.get();
  if (!program) fail("this model has a chat template only for tool use; give it tools");

  jinja::Budget budget;
  budget.allow_for_messages(roles.size());
  const auto variables = Dict::make();
  for (const auto& [name, text] : special_tokens_)
    variables->set(Text(name), Text(repair_utf8(text)));
  variables->set(Text("documents"), Value::none());
  if (options.variables && !options.variables->is_null())
    import_variables(*options.variables, budget, *variables);
  variables->set(Text("tools"), has_tools ? Importer(budget).value(*options.tools) : Value::none());
  const auto turns = List::make();
  for (const Json& message : messages.get_ref<const Json::array_t&>()) {
    const size_t index = turns->size();
    turns->push(Importer(budget, static_cast<int>(index)).message(message, roles[index]));
  }
  variables->set(Text("messages"), Value::sequence(Kind::kList, turns));

  const std::time_t now = options.now.value_or(std::time(nullptr));
  const auto run = [&](bool add_generation_prompt) {
    variables->set(Text("add_generation_prompt"), Value::boolean(add_generation_prompt));
    Text text = jinja::interpret(*program, *variables, now);
    budget.restart_steps();
    return text;
  };
  const Text text = run(options.add_generation_prompt);
  RenderedChat chat{.text = mark(text), .generation_prompt_offset = text.size()};
  if (options.add_generation_prompt) {
    try {
      chat.generation_prompt_offset = jinja::find_generation_prompt(text, run(false).view());
    } catch (const Error&) {
      budget.restart_steps();  // A template that insists on the prompt has no part to tell apart.
    }
  }
  chat.message_offsets = jinja::find_messages(text, roles, chat.generation_prompt_offset);
  return chat;
}

RenderedChat ChatTemplate::render(std::span<const Message> messages,
                                  const ChatOptions& options) const {
  Json::array_t list(messages.size());
  for (size_t i = 0; i < messages.size(); ++i) {
    list[i]["role"] = messages[i].role;
    list[i]["content"] = messages[i].content;
  }
  return render(Json(std::move(list)), options);
}

}  // namespace weft
