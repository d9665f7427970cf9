#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft {

// JSON that is written as it stands.
struct RawJson {
  std::string_view text;
};

// Writes JSON, or server-sent events of JSON, straight into one string: a streamed token builds no
// tree. The result is valid UTF-8 whatever bytes its texts hold.
class JsonWriter {
 public:
  // A key of ours needs no escapes. Without a key, the value goes into a list or follows key().
  JsonWriter& object(std::string_view key = {}) { return open(key, '{', '}'); }
  JsonWriter& list(std::string_view key = {}) { return open(key, '[', ']'); }
  JsonWriter& end();

  template <class T>
  JsonWriter& add(std::string_view key, const T& value) {
    start(key);
    write(value);
    return *this;
  }
  template <class T>
  JsonWriter& item(const T& value) {
    return add({}, value);
  }
  // For a key that may hold anything.
  JsonWriter& key(std::string_view text);
  // Members or items that another writer wrote outside any brackets.
  JsonWriter& splice(std::string_view written);

  // Opens an event's object. One with a name also has it as its type.
  JsonWriter& event(std::string_view name = {});
  // Closes all that is open, and the event.
  JsonWriter& end_event();

  // Closes all that is open, and starts anew.
  std::string take();

 private:
  JsonWriter& open(std::string_view key, char opener, char closer);
  void start(std::string_view key);

  void write(std::string_view text);
  void write(const std::string& text) { write(std::string_view(text)); }
  void write(const char* text) { write(std::string_view(text)); }
  void write(std::nullptr_t) { out_ += "null"; }
  void write(bool flag) { out_ += flag ? "true" : "false"; }
  void write(int64_t number);
  void write(std::integral auto number) { write(static_cast<int64_t>(number)); }
  void write(float number);  // It must be finite.
  void write(RawJson json) { out_ += json.text; }
  template <class T>
  void write(const std::optional<T>& value) {
    value ? write(*value) : write(nullptr);
  }

  std::string out_;
  std::string closers_;
  bool needs_comma_ = false;
};

}  // namespace weft
