#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace weft {
namespace {

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  fail("cannot read {}: {}", path.string(), std::strerror(errno));
}

class OpenFile {
 public:
  OpenFile(const std::filesystem::path& path, int flags)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags)) {
    if (descriptor_ < 0) fail_to_read(path);
  }
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

std::string read_all(int descriptor, const std::filesystem::path& name) {
  std::string contents;
  char chunk[1 << 16];
  while (const ssize_t count = read(descriptor, chunk, sizeof chunk)) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(name);
    contents.append(chunk, count);
  }
  return contents;
}

std::string as_text(std::string bytes, const std::filesystem::path& name) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    fail("{} is UTF-16; save it as UTF-8", name.string());
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  return bytes;
}

}  // namespace

bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

std::string read_file(const std::filesystem::path& path) {
  return read_all(OpenFile(path, 0).descriptor(), path);
}

std::string read_text_file(const std::filesystem::path& path) {
  return as_text(read_file(path), path);
}

std::string read_standard_input() {
  return as_text(read_all(STDIN_FILENO, "standard input"), "standard input");
}

MappedFile::MappedFile(const std::filesystem::path& path) {
  const OpenFile file(path, O_NONBLOCK);  // Opening a pipe must not wait for a writer.
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) fail_to_read(path);
  if (!S_ISREG(status.st_mode)) fail("cannot read {}: it is not a regular file", path.string());
  if (status.st_size == 0) return;
  void* address = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (address == MAP_FAILED) fail_to_read(path);
  bytes_ = {static_cast<const std::byte*>(address), static_cast<size_t>(status.st_size)};
}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void release_mapped_pages(std::span<const std::byte> bytes) {
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(bytes.data()) - into_page, bytes.size() + into_page,
          MADV_DONTNEED);
}

}  // namespace weft
