// Calls as JSON objects, alone or in a list: {"name": NAME, "arguments": {...}}

#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "text/reply/call_reader.h"
#include "text/reply/json_extent.h"

namespace weft {
namespace {

std::optional<std::string> decode_json_string(const std::string& text) {
  if (!text.starts_with('"')) return std::nullopt;
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return json.is_string() ? std::optional(json.get<std::string>()) : std::nullopt;
}

class JsonCallReader final : public CallReader {
 public:
  using CallReader::CallReader;

 private:
  enum class State { Outside, BeforeKey, Key, Colon, BeforeValue, Value, Arguments, Done };

  bool read(const Symbol& symbol) override {
    switch (state_) {
      case State::Outside: return symbol.is_blank() || read_outside(symbol);
      case State::BeforeKey: return read_before_key(symbol);
      case State::Key: return read_key(symbol);
      case State::Colon:
        if (symbol.is(':')) state_ = State::BeforeValue;
        return symbol.is(':') || symbol.is_blank();
      case State::BeforeValue: return symbol.is_blank() || begin_value(symbol);
      case State::Value: return read_value(symbol);
      case State::Arguments: return read_arguments(symbol);
      case State::Done: break;
    }
    return false;
  }

  bool read_outside(const Symbol& symbol) {
    if (symbol.is('{')) {
      call_ = {};
      state_ = State::BeforeKey;
      return true;
    }
    if (!call_.is_begun) return symbol.is('[') && !std::exchange(in_list_, true);
    if (in_list_ && symbol.is(']')) {
      state_ = State::Done;
    } else if (!symbol.is_one_of(",;")) {
      return false;
    }
    claim();
    return true;
  }

  bool read_before_key(const Symbol& symbol) {
    if (symbol.is('"')) return begin(State::Key, symbol);
    if (symbol.is('}')) {
      if (!call_.is_begun && call_.name.empty()) return false;
      if (!call_.is_begun) write_whole_call();
      state_ = State::Outside;
    } else if (!symbol.is_blank() && !symbol.is(',')) {
      return false;
    }
    if (call_.is_begun) claim();
    return true;
  }

  bool read_key(const Symbol& symbol) {
    extent_.take(symbol);
    text_ += symbol.text;
    if (!extent_.is_closed()) return true;
    key_ = decode_json_string(text_).value_or("");
    if (key_ == "parameters") key_ = "arguments";
    state_ = State::Colon;
    if (key_ == "id" || key_ == "type") return true;
    return !call_.is_begun && (key_ == "name" || (key_ == "arguments" && !call_.arguments));
  }

  bool begin_value(const Symbol& symbol) {
    if (key_ != "arguments" || call_.name.empty() || !symbol.is('{')) {
      return begin(State::Value, symbol);
    }
    call_.is_begun = true;
    begin_call(call_.name);
    return begin(State::Arguments, symbol);
  }

  bool read_arguments(const Symbol& symbol) {
    if (!extent_.take(symbol)) return false;
    write_arguments(symbol.text);
    if (extent_.is_closed()) {
      end_call();
      state_ = State::BeforeKey;
    }
    return true;
  }

  bool read_value(const Symbol& symbol) {
    if (!extent_.take(symbol)) return end_value() && read(symbol);
    text_ += symbol.text;
    return !extent_.is_closed() || end_value();
  }

  bool end_value() {
    state_ = State::BeforeKey;
    if (key_ == "name") {
      call_.name = decode_json_string(text_).value_or("");
      return is_callable(call_.name);
    }
    if (key_ != "arguments") return true;
    // Some models encode the arguments twice, as the API does.
    call_.arguments = text_ == "null" ? "{}" : decode_json_string(text_).value_or(text_);
    return call_.arguments->starts_with('{');
  }

  // For a call whose arguments could not be streamed.
  void write_whole_call() {
    call_.is_begun = true;
    begin_call(call_.name);
    write_arguments(call_.arguments.value_or("{}"));
    end_call();
  }

  bool begin(State state, const Symbol& first) {
    state_ = state;
    extent_ = {};
    text_.clear();
    return read(first);
  }

  struct Call {
    std::string name;
    std::optional<std::string> arguments;
    bool is_begun = false;
  };

  State state_ = State::Outside;
  Call call_;
  JsonExtent extent_;
  std::string text_;  // Of the key or value that is being read.
  std::string key_;
  bool in_list_ = false;
};

}  // namespace

std::unique_ptr<CallReader> make_json_call_reader(CallSite site) {
  return std::make_unique<JsonCallReader>(std::move(site));
}

}  // namespace weft
