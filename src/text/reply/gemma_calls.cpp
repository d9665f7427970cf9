// A call of Gemma 4: call:NAME{KEY:VALUE,...}. The arguments are like JSON, but keys are bare, and
// strings stand unescaped between two <|"|>.

#include <utility>

#include "text/reply/call_reader.h"
#include "text/reply/json_extent.h"
#include "text/reply/markers.h"
#include "text/reply/tools.h"

namespace weft {
namespace {

class GemmaCallReader final : public CallReader {
 public:
  using CallReader::CallReader;

  void cut_short() override { write_word(); }

 private:
  enum class State { Name, Structure, String, JsonString, Done };

  bool read(const Symbol& symbol) override {
    switch (state_) {
      case State::Name: return read_name(symbol);
      case State::Structure: return read_structure(symbol);
      case State::String:
        if (symbol.is(gemma::kQuote)) {
          write_arguments("\"");
          state_ = State::Structure;
        } else {
          write_in_string(symbol.text);
        }
        return true;
      case State::JsonString:
        json_string_.take(symbol);
        write_arguments(symbol.text);
        if (json_string_.is_closed()) state_ = State::Structure;
        return true;
      case State::Done: break;
    }
    return false;
  }

  bool read_name(const Symbol& symbol) {
    if (!symbol.is('{')) return extend_name(name_, symbol);
    std::string_view name = trim_blanks(name_);
    if (!name.starts_with(gemma::kCallPrefix)) return false;
    name.remove_prefix(gemma::kCallPrefix.size());
    if (!is_callable(name)) return false;
    begin_call(name);
    state_ = State::Structure;
    return read(symbol);
  }

  bool read_structure(const Symbol& symbol) {
    if (symbol.is(gemma::kQuote)) {
      write_word();
      write_arguments("\"");
      state_ = State::String;
    } else if (symbol.is_marker) {
      return false;
    } else if (word_.empty() && symbol.is('"')) {
      json_string_ = {};
      state_ = State::JsonString;
      return read(symbol);
    } else if (is_punctuation(symbol)) {
      write_word();
      write_arguments(symbol.text);
      follow(symbol.text[0]);
    } else {
      if (!word_.empty() || !symbol.is_blank()) word_ += symbol.text;
      claim();
    }
    return true;
  }

  // A key may hold brackets, as in ids[], and a bare value may hold a colon.
  bool is_punctuation(const Symbol& symbol) const {
    return symbol.is_one_of(at_key_ ? ":,}" : ",{}[]");
  }

  void follow(char punctuation) {
    if (punctuation == '{' || punctuation == '[') brackets_ += punctuation;
    if (punctuation == '}' || punctuation == ']') brackets_.pop_back();
    at_key_ = brackets_.ends_with('{') && (punctuation == '{' || punctuation == ',');
    if (!brackets_.empty()) return;
    end_call();
    state_ = State::Done;
  }

  void write_word() {
    if (word_.empty()) return;
    const std::string_view word = trim_blanks(word_);
    write_arguments(at_key_ ? quote_json(word) : ParameterType().to_json(word));
    word_.clear();
  }

  State state_ = State::Name;
  std::string name_;
  std::string word_;      // A bare key or value.
  std::string brackets_;  // Those that are open.
  JsonExtent json_string_;
  bool at_key_ = false;
};

}  // namespace

std::unique_ptr<CallReader> make_gemma_call_reader(CallSite site) {
  return std::make_unique<GemmaCallReader>(std::move(site));
}

}  // namespace weft
