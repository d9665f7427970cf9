#include "cuda/project.h"

#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>
#include <stdexcept>

namespace weft::port {

SourceFile::SourceFile(std::filesystem::path file_path, std::string contents)
    : path(std::move(file_path)), text(std::move(contents)), tokens(text) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\n') line_starts_.push_back(at + 1);
  }
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].is_word()) words_.insert(tokens[at].text);
  }
}

Place SourceFile::place(size_t offset) const {
  offset = std::min(offset, text.size());
  const auto next = std::ranges::upper_bound(line_starts_, offset);
  return {path, static_cast<int>(next - line_starts_.begin()),
          static_cast<int>(offset - next[-1] + 1)};
}

bool SourceFile::is_skipped(size_t offset) const {
  return std::ranges::any_of(skipped, [&](Span span) { return span.contains({offset, offset}); });
}

SourceFile& Project::file(const std::filesystem::path& path) {
  if (const auto known = files.find(path); known != files.end()) return known->second;
  const auto buffer = llvm::MemoryBuffer::getFile(path.string());
  if (!buffer) {
    throw std::runtime_error("cannot read " + path.string() + ": " + buffer.getError().message());
  }
  return files.try_emplace(path, path, (*buffer)->getBuffer().str()).first->second;
}

void Project::report(Diagnostic diagnostic) {
  if (diagnostic.severity == Severity::Warning && !options.shows_warnings) return;
  const Place line{diagnostic.place.file, diagnostic.place.line};
  if (said_.emplace(line, diagnostic.message).second) diagnostics.push_back(std::move(diagnostic));
}

void Project::note_change(Place place, std::string kind) {
  changes.emplace(std::move(place), std::move(kind));
}

int Project::count(Severity severity) const {
  return static_cast<int>(std::ranges::count(diagnostics, severity, &Diagnostic::severity));
}

}  // namespace weft::port
