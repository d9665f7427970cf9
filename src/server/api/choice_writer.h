#pragma once

#include <vector>

#include "server/api/common_fields.h"
#include "server/api/reply_fields.h"

namespace weft {

// What chat completions and completions have in common: an envelope, with choices and usage in it.
class ChoiceWriter : public ReplyWriter {
 public:
  void open(ReplyContext context) override;
  std::string whole(std::span<const ReplyUpdate> replies) final;
  std::string keep_alive() const final { return std::string(kKeepAliveComment); }
  std::string end() final;
  std::string fail(const ApiError& error) final;

 protected:
  struct Names {
    std::string_view id_prefix;
    std::string_view whole_object;
    std::string_view chunk_object;
  };

  ChoiceWriter(Names names, ChoiceOptions options) : names_(names), options_(options) {}

  // Adds a whole reply's members to its choice.
  virtual void write_choice(JsonWriter& json, const ReplyUpdate& reply) = 0;

  // A chunk has one choice, whose members go between these two.
  void open_chunk(JsonWriter& json, int index) const;
  void close_chunk(JsonWriter& json) const;

  void count(const ReplyUpdate& update) { usage_[update.index].add(update); }
  int choices() const { return static_cast<int>(usage_.size()); }
  const ChoiceOptions& options() const { return options_; }
  const ReplyContext& context() const { return context_; }

  // Null for a reply that goes on.
  static std::optional<std::string_view> finish_reason(FinishReason finish, bool has_calls = false);

 private:
  void write_usage(JsonWriter& json) const;

  Names names_;
  ChoiceOptions options_;
  ReplyContext context_;
  std::string identity_;  // The members that every chunk repeats.
  std::vector<ReplyUsage> usage_;
};

}  // namespace weft
