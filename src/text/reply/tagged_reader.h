#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "text/reply/call_reader.h"
#include "text/reply/markers.h"
#include "text/reply/part_writer.h"
#include "text/reply/symbols.h"

namespace weft {

// Reads replies that are content, but for the reasoning and the calls that markers set apart.
class TaggedReader final : public SymbolReader {
 public:
  TaggedReader(ReplyRules rules, PartWriter& writer);

  void read(const Symbol& symbol) override;
  void finish() override;
  bool is_reasoning() const override { return is_reasoning_; }

 private:
  void read_content(const Symbol& symbol);
  void read_reasoning(const Symbol& symbol);
  bool skips_label(const Symbol& symbol);
  bool opens_calls(const Symbol& symbol);
  void leave_calls();
  bool may_be_padding(const Symbol& symbol) const;
  void write_text(const Symbol& symbol);
  void write_text(std::string_view text);

  ReplyRules rules_;
  PartWriter* writer_;
  CallSyntax syntax_;  // None if there are no tools.
  bool pads_reasoning_;

  std::unique_ptr<CallReader> calls_;  // Null outside calls.
  std::string held_;                   // It belongs to a marker, unless text follows.
  std::string_view label_;             // What is yet to come of the reasoning's label.
  bool is_reasoning_;
  bool may_reason_;
  bool has_content_;
  bool follows_call_ = false;
  bool skips_newlines_;
};

}  // namespace weft
