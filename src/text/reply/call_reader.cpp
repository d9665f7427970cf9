#include "text/reply/call_reader.h"

#include <utility>

#include "text/reply/tools.h"

namespace weft {

CallReader::CallReader(CallSite site)
    : writer_(site.writer),
      tools_(site.tools),
      unclaimed_(std::move(site.opening)),
      is_marked_(site.is_marked) {}

bool CallReader::push(const Symbol& symbol) {
  unclaimed_ += symbol.text;
  if (read(symbol)) return true;
  unclaimed_.resize(unclaimed_.size() - std::min(unclaimed_.size(), symbol.text.size()));
  return false;
}

void CallReader::break_off() {
  if (!in_call_) return;
  std::string rest = std::exchange(unclaimed_, {});
  close_arguments();
  end_call();
  unclaimed_ = std::move(rest);
}

bool CallReader::is_callable(std::string_view name) const {
  return is_call_of(*tools_, name, is_marked_);
}

bool CallReader::extend_name(std::string& name, const Symbol& symbol) {
  constexpr size_t kMaxNameBytes = 256;
  if (symbol.is_marker || symbol.is('\n') || name.size() >= kMaxNameBytes) return false;
  name += symbol.text;
  return true;
}

void CallReader::begin_call(std::string_view name) {
  writer_->write(ReplyPart::Kind::Call, name);
  in_call_ = true;
  claim();
}

void CallReader::write_arguments(std::string_view json) {
  writer_->write(ReplyPart::Kind::Arguments, json);
  claim();
}

void CallReader::write_in_string(std::string_view text) {
  const std::string quoted = quote_json(text);
  write_arguments(std::string_view(quoted).substr(1, quoted.size() - 2));
}

void CallReader::end_call() {
  writer_->end_call();
  in_call_ = false;
  claim();
}

std::unique_ptr<CallReader> make_call_reader(CallSyntax syntax, CallSite site) {
  switch (syntax) {
    case CallSyntax::QwenXml: return make_xml_call_reader(std::move(site));
    case CallSyntax::MistralArgs: return make_mistral_call_reader(std::move(site));
    case CallSyntax::Gemma: return make_gemma_call_reader(std::move(site));
    default: return make_json_call_reader(std::move(site));
  }
}

}  // namespace weft
