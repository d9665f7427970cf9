// Qwen's calls as XML, in which nothing is escaped and only the tool's schema tells types apart:
//
//   <function=NAME>
//   <parameter=KEY>
//   VALUE
//   </parameter>
//   </function>

#include <utility>

#include "text/reply/call_reader.h"
#include "text/reply/markers.h"
#include "text/reply/tools.h"

namespace weft {
namespace {

class XmlCallReader final : public CallReader {
 public:
  using CallReader::CallReader;

  void cut_short() override {
    if (state_ == State::ValueEnd) end_value();
    if (state_ != State::Value) return;
    if (!type_.is_always_string()) write_arguments("\"");
    write_in_string(value_ + held_);
  }

 private:
  enum class State { Outside, Name, Inside, Key, Value, ValueEnd };

  bool read(const Symbol& symbol) override {
    switch (state_) {
      case State::Outside:
        if (!symbol.is(qwen_xml::kFunction)) return symbol.is_blank();
        name_.clear();
        state_ = State::Name;
        return true;
      case State::Name:
        if (!symbol.is('>')) return extend_name(name_, symbol);
        state_ = State::Inside;
        return is_callable(name_);
      case State::Inside: return symbol.is_blank() || read_inside(symbol);
      case State::Key:
        if (!symbol.is('>')) return extend_name(key_, symbol);
        begin_value();
        return true;
      case State::Value: read_value(symbol); return true;
      case State::ValueEnd: return read_value_end(symbol);
    }
    return false;
  }

  void close_arguments() override { write_arguments("}"); }

  bool read_inside(const Symbol& symbol) {
    if (symbol.is(qwen_xml::kParameter)) {
      key_.clear();
      state_ = State::Key;
      return true;
    }
    if (!symbol.is(qwen_xml::kFunctionEnd)) return false;
    if (!in_call()) open_arguments();
    close_arguments();
    end_call();
    state_ = State::Outside;
    return true;
  }

  void open_arguments() {
    begin_call(name_);
    write_arguments("{");
  }

  void begin_value() {
    if (in_call()) {
      write_arguments(", ");
    } else {
      open_arguments();
    }
    type_ = ParameterType(tools(), name_, key_);
    write_arguments(quote_json(key_) + (type_.is_always_string() ? ": \"" : ": "));
    value_.clear();
    held_.clear();
    at_value_start_ = true;
    state_ = State::Value;
  }

  void read_value(const Symbol& symbol) {
    claim();
    if (std::exchange(at_value_start_, false) && symbol.is('\n')) return;
    if (symbol.is(qwen_xml::kParameterEnd)) {
      held_ += symbol.text;
      state_ = State::ValueEnd;
      return;
    }
    add_to_value(std::exchange(held_, {}));
    if (symbol.is('\n')) {
      held_ = symbol.text;
    } else {
      add_to_value(symbol.text);
    }
  }

  // A value may itself hold </parameter>, so that ends it only if the call's markup goes on.
  bool read_value_end(const Symbol& symbol) {
    if (symbol.is_blank()) {
      held_ += symbol.text;
      return true;
    }
    if (symbol.is(qwen_xml::kParameter) || symbol.is(qwen_xml::kFunctionEnd) ||
        symbol.is(call_markers(CallSyntax::QwenXml).close)) {
      end_value();
      return read_inside(symbol);
    }
    const size_t kept = held_.size() - held_.ends_with('\n');
    add_to_value(held_.substr(0, kept));
    held_.erase(0, kept);
    state_ = State::Value;
    return read(symbol);
  }

  void add_to_value(std::string_view text) {
    if (type_.is_always_string()) {
      write_in_string(text);
    } else {
      value_ += text;
    }
  }

  void end_value() {
    write_arguments(type_.is_always_string() ? "\"" : type_.to_json(value_));
    state_ = State::Inside;
  }

  State state_ = State::Outside;
  std::string name_;
  std::string key_;
  ParameterType type_;
  std::string value_;  // Strings are streamed, so this has only values of other types.
  std::string held_;   // It may be the markup that ends the value.
  bool at_value_start_ = false;
};

}  // namespace

std::unique_ptr<CallReader> make_xml_call_reader(CallSite site) {
  return std::make_unique<XmlCallReader>(std::move(site));
}

}  // namespace weft
