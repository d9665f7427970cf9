#pragma once

#include "engine/job.h"
#include "engine/reply_update.h"
#include "engine/sequence.h"

namespace weft {

// A sequence with its text, which knows when it has ended.
class Reply : public Sequence {
 public:
  // The prompt must be shorter than `context`, and the tokenizer must outlive the reply.
  Reply(const Job& job, int index, const SamplingState& first_sampling, const Tokenizer& tokenizer,
        int context);

  void set_id(RequestId id) { unsent_.id = id; }

  // Takes a token that the sequence has gained or scored. False if the reply has ended.
  bool accept(const Token& token);
  void cancel() { unsent_.finish = FinishReason::Cancelled; }

  // All that has happened since the last call.
  ReplyUpdate take_update();

 private:
  FinishReason add(const Token& token);
  FinishReason give_up();

  ReplyParser parser_;
  std::unique_ptr<Constraint> own_constraint_;
  std::vector<TokenId> end_tokens_;
  int min_tokens_;
  bool wants_tokens_;
  ReplyUpdate unsent_;
};

}  // namespace weft
