#include "base/files.h"

#include <sys/stat.h>

#include <optional>
#include <thread>

#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class FilesTest : public testing::Test {
 protected:
  FilesTest() {
    for (int i = 0; i < 200'000; ++i) large += static_cast<char>(i % 251);
  }

  std::filesystem::path make_pipe() {
    EXPECT_EQ(mkfifo((folder.path() / "pipe").c_str(), 0600), 0);
    return folder.path() / "pipe";
  }

  TempFolder folder;
  std::string large;
};

TEST_F(FilesTest, ReadsEveryByte) {
  EXPECT_EQ(read_file(folder.write("large", large)), large);
  EXPECT_EQ(read_file(folder.write("empty", "")), "");
}

TEST_F(FilesTest, ReadsAPipeToItsEnd) {
  const auto pipe = make_pipe();
  const std::jthread writer([&] { std::ofstream(pipe) << large; });
  EXPECT_EQ(read_file(pipe), large);
}

TEST_F(FilesTest, WhatCannotBeReadIsNamedWithTheReason) {
  EXPECT_THAT([&] { read_file(folder.path() / "gone"); }, fails_with("gone", "No such file"));
  EXPECT_THAT([&] { read_file(folder.path()); }, fails_with("Is a directory"));
  EXPECT_THAT([&] { const MappedFile file(folder.path() / "gone"); },
              fails_with("gone", "No such"));
}

TEST_F(FilesTest, TextLosesItsByteOrderMarkAndUtf16IsRefused) {
  EXPECT_EQ(read_text_file(folder.write("marked", "\xef\xbb\xbfhi")), "hi");
  for (const char* mark : {"\xff\xfe", "\xfe\xff"}) {
    EXPECT_THAT([&] { read_text_file(folder.write("wide", mark)); }, fails_with("wide", "UTF-16"));
  }
}

TEST_F(FilesTest, AMappingOutlivesTheObjectThatItWasMovedFrom) {
  std::optional<MappedFile> first(folder.write("large", large));
  const auto bytes = first->bytes();
  const MappedFile second(std::move(*first));
  first.reset();
  EXPECT_EQ(second.bytes().data(), bytes.data());
  EXPECT_EQ(text_of(bytes), large);
}

TEST_F(FilesTest, AnEmptyFileMapsToNoBytes) {
  EXPECT_TRUE(MappedFile(folder.write("empty", "")).bytes().empty());
}

TEST_F(FilesTest, MappingAPipeFailsWithoutWaitingForAWriter) {
  EXPECT_THAT([&] { const MappedFile file(make_pipe()); }, fails_with("not a regular file"));
}

TEST_F(FilesTest, ReleasedPagesStayReadable) {
  const MappedFile file(folder.write("large", large));
  release_mapped_pages(file.bytes().subspan(5001, 100'000));
  EXPECT_EQ(text_of(file.bytes()), large);
}

}  // namespace
}  // namespace weft
