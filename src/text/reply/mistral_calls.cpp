// A call of Mistral's newer models: NAME[CALL_ID]ID[ARGS]{...}, where the id is optional.

#include <utility>

#include "text/reply/call_reader.h"
#include "text/reply/json_extent.h"
#include "text/reply/markers.h"

namespace weft {
namespace {

class MistralCallReader final : public CallReader {
 public:
  using CallReader::CallReader;

 private:
  enum class State { Name, Id, BeforeArguments, Arguments, Done };

  bool read(const Symbol& symbol) override {
    if (state_ == State::Done) return false;
    if (state_ == State::Arguments) return read_arguments(symbol);
    if (symbol.is('{')) {
      if (!is_callable(trim_blanks(name_))) return false;
      begin_call(trim_blanks(name_));
      state_ = State::Arguments;
      return read_arguments(symbol);
    }
    if (state_ == State::BeforeArguments) return symbol.is_blank();
    if (symbol.is(mistral::kArguments)) {
      state_ = State::BeforeArguments;
    } else if (state_ == State::Name && symbol.is(mistral::kCallId)) {
      state_ = State::Id;
    } else {
      return extend_name(state_ == State::Name ? name_ : id_, symbol);
    }
    return true;
  }

  bool read_arguments(const Symbol& symbol) {
    if (!extent_.take(symbol)) return false;
    write_arguments(symbol.text);
    if (extent_.is_closed()) {
      end_call();
      state_ = State::Done;
    }
    return true;
  }

  State state_ = State::Name;
  std::string name_;
  std::string id_;
  JsonExtent extent_;
};

}  // namespace

std::unique_ptr<CallReader> make_mistral_call_reader(CallSite site) {
  return std::make_unique<MistralCallReader>(std::move(site));
}

}  // namespace weft
