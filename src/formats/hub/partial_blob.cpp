#include "formats/hub/partial_blob.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "formats/hub/cache.h"

namespace weft::hub {
namespace {

namespace fs = std::filesystem;

void require_space(const fs::path& folder, const RepoFile& file, uint64_t bytes) {
  std::error_code error;
  const fs::space_info space = fs::space(folder, error);
  // Some network file systems report no size at all.
  if (error || space.capacity == 0 || space.available >= bytes) return;
  fail("{} needs {:.0f} MB, but {} has {:.0f} MB free; free some space, or set HF_HUB_CACHE",
       file.path, bytes / 1e6, folder.string(), space.available / 1e6);
}

}  // namespace

Checksum::Checksum(const RepoFile& file)
    : file_(file), context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  restart();
}

void Checksum::restart() {
  const bool is_lfs = !file_.lfs_sha256.empty();
  if (!context_ ||
      !EVP_DigestInit_ex(context_.get(), is_lfs ? EVP_sha256() : EVP_sha1(), nullptr)) {
    fail("OpenSSL offers no {} to check {} with", is_lfs ? "SHA-256" : "SHA-1", file_.path);
  }
  if (!is_lfs) add(fmt::format("blob {}{}", file_.size, '\0'));
  size_ = 0;
}

void Checksum::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  size_ += bytes.size();
}

void Checksum::add_file(const fs::path& path, const Tick& tick) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> in(std::fopen(path.c_str(), "re"),
                                                           std::fclose);
  if (!in) fail("cannot read {}: {}", path.string(), std::strerror(errno));
  std::string chunk(1 << 18, '\0');
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), in.get())) {
    add({chunk.data(), count});
    tick();
  }
  if (std::ferror(in.get())) fail("cannot read {}: {}", path.string(), std::strerror(errno));
}

bool Checksum::matches() const {
  const Context copy(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned length = 0;
  if (size_ != file_.size || !copy || !EVP_MD_CTX_copy_ex(copy.get(), context_.get()) ||
      !EVP_DigestFinal_ex(copy.get(), digest, &length)) {
    return false;
  }
  std::string hex;
  for (unsigned i = 0; i < length; ++i) hex += fmt::format("{:02x}", digest[i]);
  return hex == file_.blob_name();
}

PartialBlob::PartialBlob(fs::path path, const RepoFile& file, const Tick& tick)
    : path_(std::move(path)), checksum_(file) {
  make_folder(path_.parent_path());
  std::error_code absent;
  if (fs::file_size(path_, absent) <= file.size && !absent) {
    checksum_.add_file(path_, tick);
  } else {
    unlink(path_.c_str());
  }
  require_space(path_.parent_path(), file, file.size - size());
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor_ < 0) fail_to_write(path_, errno);
}

PartialBlob::~PartialBlob() {
  close(descriptor_);
  if (size() == 0) unlink(path_.c_str());
}

void PartialBlob::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_write(path_, errno);
    checksum_.add(bytes.substr(0, count));
    bytes.remove_prefix(count);
  }
}

void PartialBlob::clear() {
  if (ftruncate(descriptor_, 0) != 0) fail_to_write(path_, errno);
  checksum_.restart();
}

bool PartialBlob::finish(const fs::path& blob) {
  if (!checksum_.matches()) return false;
  // A blob is trusted by its name, so its bytes must reach the disk before the name does.
  if (fdatasync(descriptor_) != 0 && errno != EINVAL) {
    const int error = errno;
    clear();
    fail_to_write(path_, error);
  }
  if (std::rename(path_.c_str(), blob.c_str()) != 0) fail_to_write(blob, errno);
  return true;
}

}  // namespace weft::hub
