#pragma once

#include <memory>
#include <optional>
#include <string>

#include "text/reply/part_writer.h"
#include "text/reply/symbols.h"

namespace weft {

// Reads gpt-oss's replies, which are runs of messages. The prompt has begun the first header:
//
//   <|start|>assistant<|channel|>CHANNEL to=RECIPIENT <|constrain|>TYPE<|message|>BODY<|end|>
//
// The recipient and the type are optional, and the recipient may also stand before the channel.
class HarmonyReader final : public SymbolReader {
 public:
  HarmonyReader(const ReplyRules& rules, PartWriter& writer);

  void read(const Symbol& symbol) override;
  void finish() override;
  bool is_reasoning() const override { return body_ == ReplyPart::Kind::Reasoning; }

 private:
  void read_header(const Symbol& symbol);
  void begin_body();
  void end_message();

  PartWriter* writer_;
  std::shared_ptr<const Json> tools_;
  std::string header_;                   // With spaces for its markers.
  std::optional<ReplyPart::Kind> body_;  // Nothing while in a header.
  bool header_is_certain_ = false;
  bool body_is_empty_ = true;
};

}  // namespace weft
