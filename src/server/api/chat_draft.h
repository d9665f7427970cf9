#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/conversation.h"

namespace weft {

// A conversation while it is read from a request, whatever the API's shape.
struct ChatDraft {
  struct Call {
    std::string id;
    std::string name;
    std::string arguments;  // As JSON.
  };

  struct Turn {
    std::string role;
    std::string content;
    std::string name;
    std::string reasoning;
    std::vector<Call> calls;
    std::string call_id;  // Of the call that a tool's turn answers.
  };

  struct Tool {
    std::string name;
    std::string description;
    std::string parameters;  // A schema as JSON, or empty.
    bool strict = false;
  };

  // The last turn if it has this role, or else a new one.
  Turn& turn_of(std::string_view role);
  Turn& new_turn(std::string_view role);

  std::vector<Turn> turns;
  std::vector<Tool> tools;
  Conversation::Ending ending = Conversation::Ending::NewReply;

  // For the template. What `variables` sets prevails over the rest.
  const Json* variables = nullptr;
  std::optional<bool> thinking;
  std::string effort;
  std::string verbosity;
};

// Parts of one text are joined by a line break.
void add_line(std::string& text, std::string_view part);

Conversation to_conversation(ChatDraft draft);

}  // namespace weft
