#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The two ends of `generate`. For both, the path "-" is the standard stream.
namespace weft::cli {

// An open file, or a standard stream, which is left open.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  int number() const { return number_; }
  // False if the system only now reports that a write failed.
  bool close();

 private:
  int number_;
};

// Reads a file or a pipe as its lines are needed, in bounded memory.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = size_t{64} << 20;

  struct Line {
    int64_t number = 0;  // From 1, counting blank lines.
    std::string text;    // With no byte order mark and no line end.
    bool is_too_long = false;
    uint64_t file_bytes = 0;  // With the blank lines before it.
  };

  // Reads the first bytes, so that what cannot be read, or is UTF-16, fails here.
  explicit LineReader(const std::string& path);

  // The next line that is not blank. Nothing if there is none yet; it waits at most a moment for a
  // pipe, and only if `may_wait`.
  std::optional<Line> next(bool may_wait);
  bool ended() const { return is_drained_ && start_ == buffer_.size(); }

  const std::string& name() const { return name_; }
  int descriptor() const { return file_.number(); }
  uint64_t size() const { return size_; }  // 0 if it is unknown.

 private:
  void read_more(int wait_milliseconds);
  std::optional<Line> take_line();

  std::string name_;
  Descriptor file_;
  uint64_t size_ = 0;
  std::string buffer_;
  size_t start_ = 0;  // Of what is still to be taken from the buffer.
  Line partial_;
  bool is_drained_ = false;
};

// Opens at once, so that a bad path shows before a model loads, yet changes nothing until `begin`.
class LineWriter {
 public:
  // Fails if the output is the input, by any name.
  LineWriter(const std::string& path, const LineReader& input);
  LineWriter(const LineWriter&) = delete;
  // Removes a file that it made and never began.
  ~LineWriter();

  // Empties the file.
  void begin();
  // Unbuffered. A failed write is an error, here or in `finish`.
  void write(std::string_view line) const;
  void finish();

 private:
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  bool is_unused_new_file_;
  Descriptor file_;
};

}  // namespace weft::cli
