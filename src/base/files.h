#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace weft {

// Neither throws: a path that cannot be looked at is not there.
bool is_present(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);

// The whole of a file, or an error that names it and says why not. Pipes work too.
std::string read_file(const std::filesystem::path& path);

// As read_file, for a file that a person may have saved: drops a UTF-8 byte order mark, and
// refuses UTF-16 by name.
std::string read_text_file(const std::filesystem::path& path);
std::string read_standard_input();

// A read-only view of a regular file. Addresses stay valid when the object is moved.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

// Takes part of a MappedFile out of this process's resident memory, once it has been copied. It
// stays readable: the pages come back from the file. Never pass any other memory.
void release_mapped_pages(std::span<const std::byte> bytes);

}  // namespace weft
