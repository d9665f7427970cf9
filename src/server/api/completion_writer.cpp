#include "server/api/completion_writer.h"

#include <algorithm>

#include "base/error.h"
#include "server/api/choice_writer.h"
#include "text/utf8.h"

namespace weft {
namespace {

// Parts of a character are spelled as OpenAI does, which keeps them apart as keys.
std::string spell_token(std::string_view piece) {
  if (is_valid_utf8(piece)) return std::string(piece);
  std::string spelling = "bytes:";
  for (const char byte : piece) spelling += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  return spelling;
}

// The four lists of a choice's logprobs, which have an item for each token.
class LogprobColumns {
 public:
  explicit LogprobColumns(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  // Nothing precedes a prompt's first token, so it has no probability.
  void add_first(TokenId token) {
    tokens_.item(spell_token(tokenizer_.piece(token)));
    offsets_.item(0);
    logprobs_.item(nullptr);
    likeliest_.item(nullptr);
  }

  // `characters` have begun before the token.
  void add(const Token& token, int64_t characters) {
    const std::string_view piece = tokenizer_.piece(token.id);
    const bool is_inside_character = !piece.empty() && is_utf8_continuation(piece[0]);
    tokens_.item(spell_token(piece));
    offsets_.item(characters - (is_inside_character && characters > 0 ? 1 : 0));
    logprobs_.item(finite_logprob(token.logprob));

    // The chosen token is always among them, and two tokens of one spelling make one key.
    std::vector<std::string_view> written;
    const auto add_candidate = [&](TokenId id, float logprob) {
      if (std::ranges::count(written, tokenizer_.piece(id)) > 0) return;
      written.push_back(tokenizer_.piece(id));
      likeliest_.key(spell_token(written.back())).item(finite_logprob(logprob));
    };
    likeliest_.object();
    for (const Candidate& other : token.likeliest) add_candidate(other.id, other.logprob);
    add_candidate(token.id, token.logprob);
    likeliest_.end();
  }

  void write(JsonWriter& json) {
    json.object("logprobs").list("tokens").splice(tokens_.take()).end();
    json.list("token_logprobs").splice(logprobs_.take()).end();
    json.list("top_logprobs").splice(likeliest_.take()).end();
    json.list("text_offset").splice(offsets_.take()).end().end();
  }

 private:
  const Tokenizer& tokenizer_;
  JsonWriter tokens_;
  JsonWriter logprobs_;
  JsonWriter likeliest_;
  JsonWriter offsets_;
};

class CompletionWriter final : public ChoiceWriter {
 public:
  CompletionWriter(ChoiceOptions options, bool shows_control_tokens,
                   std::vector<Inference::Prompt> echoed)
      : ChoiceWriter({"cmpl-", "text_completion", "text_completion"}, options),
        shows_control_tokens_(shows_control_tokens),
        echoed_(std::move(echoed)) {}

  void open(ReplyContext accepted) override {
    ChoiceWriter::open(std::move(accepted));
    progress_.resize(choices());
  }

  std::string begin() override { return {}; }

  std::string update(const ReplyUpdate& update) override {
    count(update);
    const bool has_scores = options().logprobs && !(update.tokens.empty() && update.scored.empty());
    if (update.text.empty() && !has_scores && update.finish == FinishReason::None) return {};
    JsonWriter json;
    open_chunk(json, update.index);
    write_choice(json, update);
    close_chunk(json);
    return json.take();
  }

 private:
  // Offsets count characters of the choice's text.
  struct Progress {
    bool has_begun = false;
    int64_t prompt_offset = 0;
    int64_t reply_offset = 0;
  };

  void write_choice(JsonWriter& json, const ReplyUpdate& update) override {
    Progress& progress = progress_[update.index];
    const bool echoes = !std::exchange(progress.has_begun, true) && !echoed_.empty();
    const std::string echo = echoes ? prompt_text(update.index / options().n) : std::string();
    progress.reply_offset += count_characters(echo);
    json.add("text", echo + update.text);

    if (options().logprobs) {
      LogprobColumns columns(*context().tokenizer);
      if (echoes) {
        const TokenId first = context().prompts[update.index / options().n].front();
        columns.add_first(first);
        progress.prompt_offset = opening_characters(first, echo);
      }
      add_scores(update, progress, columns);
      columns.write(json);
    } else {
      json.add("logprobs", nullptr);
    }
    json.add("finish_reason", finish_reason(update.finish));
  }

  std::string prompt_text(int prompt) const {
    const auto* text = std::get_if<Inference::Text>(&echoed_[prompt]);
    return text ? text->text : context().tokenizer->decode(context().prompts[prompt]);
  }

  // The text lacks a BOS that the tokenizer added, and the space that SentencePiece puts first.
  int64_t opening_characters(TokenId first, std::string_view echo) const {
    const std::string_view piece = context().tokenizer->opening_piece(first);
    return echo.starts_with(piece) ? count_characters(piece) : 0;
  }

  void add_scores(const ReplyUpdate& update, Progress& progress, LogprobColumns& columns) const {
    const Tokenizer& tokenizer = *context().tokenizer;
    for (const Token& token : update.scored) {
      columns.add(token, progress.prompt_offset);
      progress.prompt_offset +=
          count_characters(progress.prompt_offset == 0 ? tokenizer.opening_piece(token.id)
                                                       : tokenizer.piece(token.id));
    }
    for (const Token& token : update.tokens) {
      columns.add(token, progress.reply_offset);
      if (tokenizer.is_control(token.id) && !shows_control_tokens_) continue;
      progress.reply_offset += count_characters(tokenizer.piece(token.id));
    }
  }

  bool shows_control_tokens_;
  std::vector<Inference::Prompt> echoed_;
  std::vector<Progress> progress_;  // By choice.
};

}  // namespace

std::unique_ptr<ReplyWriter> make_completion_writer(ChoiceOptions options,
                                                    bool shows_control_tokens,
                                                    std::vector<Inference::Prompt> echoed) {
  return std::make_unique<CompletionWriter>(options, shows_control_tokens, std::move(echoed));
}

}  // namespace weft
