#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "cuda/edits.h"
#include "cuda/options.h"
#include "cuda/tokens.h"

namespace weft::port {

// Lines and columns count from 1. Line 0 stands for the whole file.
struct Place {
  std::string file;
  int line = 0;
  int column = 0;

  auto operator<=>(const Place&) const = default;
};

enum class Severity { Warning, Error };

struct Problem {
  Severity severity = Severity::Error;
  std::string kind;  // A name for scripts to match, as "spin-wait".
  std::string message;
  std::string remedy;
};

struct Diagnostic : Problem {
  Place place;
  Place macro_use;  // If `place` is in a macro's definition.
};

// One of the user's files.
struct SourceFile {
  SourceFile(std::filesystem::path file_path, std::string contents);
  SourceFile(const SourceFile&) = delete;

  Place place(size_t offset) const;
  bool is_skipped(size_t offset) const;
  bool has_word(std::string_view word) const { return words_.contains(word); }

  const std::filesystem::path path;
  const std::string text;
  const Tokens tokens;

  // What the parses have found. The rules on spelling run after these edits.
  Edits edits;
  std::map<size_t, std::filesystem::path> includes;  // Of the user's files, by their #'s offset.
  bool is_included = false;
  bool is_parsed = false;
  std::vector<Span> skipped;  // By an #if.

  std::string migrated;

 private:
  std::vector<size_t> line_starts_{0};
  std::unordered_set<std::string_view> words_;
};

// The files of one migration, and all that there is to say about them.
class Project {
 public:
  Project(Options chosen, std::vector<Input> given)
      : options(std::move(chosen)), inputs(std::move(given)) {}

  // Reads it the first time. Throws if it cannot.
  SourceFile& file(const std::filesystem::path& path);

  // Says each thing once, however many parses and instantiations come upon it.
  void report(Diagnostic diagnostic);
  void report(Place place, Problem problem) { report({std::move(problem), std::move(place), {}}); }
  void note_change(Place place, std::string kind);
  int count(Severity severity) const;

  const Options options;
  std::vector<Input> inputs;
  std::map<std::filesystem::path, SourceFile> files;
  std::vector<Diagnostic> diagnostics;
  std::set<std::pair<Place, std::string>> changes;

  // Device functions by name: where they are declared, and those that a file uses but lacks.
  std::multimap<std::string, std::pair<SourceFile*, size_t>> device_declarations;
  std::set<std::string> external_functions;
  bool links_device_code = false;

 private:
  std::set<std::pair<Place, std::string>> said_;
};

}  // namespace weft::port
