#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "text/reply/part_writer.h"
#include "text/reply/symbols.h"

namespace weft {

struct CallSite {
  PartWriter* writer = nullptr;
  const Json* tools = nullptr;
  std::string opening;     // The text that led here. It is content, unless a call follows.
  bool is_marked = false;  // The opening has the marker of calls.
};

// Reads the calls that follow an opening marker, in one syntax. A call is announced only once its
// arguments begin. Until then its text is unclaimed, and can still become content.
class CallReader {
 public:
  explicit CallReader(CallSite site);
  virtual ~CallReader() = default;

  // False for the first symbol that is no part of the calls.
  bool push(const Symbol& symbol);
  // The reply goes on with something else.
  void break_off();
  // The reply has ended. Arguments stay open, so that nobody takes them for whole.
  virtual void cut_short() {}

  const std::string& unclaimed() const { return unclaimed_; }

 protected:
  virtual bool read(const Symbol& symbol) = 0;
  // Before break_off ends a call that is still open.
  virtual void close_arguments() { cut_short(); }

  const Json& tools() const { return *tools_; }
  bool is_callable(std::string_view name) const;
  bool in_call() const { return in_call_; }
  // Adds to the name of a tool or a parameter, unless no name could go on like that.
  static bool extend_name(std::string& name, const Symbol& symbol);

  // Each of these claims all that has been read.
  void claim() { unclaimed_.clear(); }
  void begin_call(std::string_view name);
  void write_arguments(std::string_view json);
  void write_in_string(std::string_view text);
  void end_call();

 private:
  PartWriter* writer_;
  const Json* tools_;
  std::string unclaimed_;
  bool is_marked_;
  bool in_call_ = false;
};

std::unique_ptr<CallReader> make_call_reader(CallSyntax syntax, CallSite site);

// One for each kind of syntax.
std::unique_ptr<CallReader> make_json_call_reader(CallSite site);
std::unique_ptr<CallReader> make_mistral_call_reader(CallSite site);
std::unique_ptr<CallReader> make_xml_call_reader(CallSite site);
std::unique_ptr<CallReader> make_gemma_call_reader(CallSite site);

}  // namespace weft
