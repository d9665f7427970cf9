#include "cache/tiers/disk_tier.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/files.h"
#include "support/expect_error.h"
#include "support/temp_folder.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

constexpr size_t kBytes = 1000;
constexpr size_t kHeaderBytes = 56;
constexpr uid_t kNobody = 65534;

TierKey key(int number) { return {0xabc, static_cast<uint64_t>(number)}; }
std::string name(int number) { return fmt::format("0000000000000abc{:016x}.weft-kv", number); }

std::vector<std::byte> contents(int number) {
  std::vector<std::byte> bytes(kBytes);
  for (size_t i = 0; i < kBytes; ++i) bytes[i] = static_cast<std::byte>(i * 7 + number);
  return bytes;
}

void store(Tier& tier, std::initializer_list<int> numbers) {
  for (const int number : numbers) tier.store(key(number), contents(number));
}

// Whatever a load gives must be right.
bool loads(Tier& tier, int number) {
  std::vector<std::byte> bytes(kBytes);
  if (!tier.load(key(number), bytes)) return false;
  EXPECT_EQ(bytes, contents(number));
  return true;
}

std::vector<int> held(const Tier& tier) {
  std::vector<int> numbers;
  for (int number = 0; number < 100; ++number) {
    if (tier.contains(key(number))) numbers.push_back(number);
  }
  return numbers;
}

std::string only_warning() {
  std::string log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::ranges::count(log, '\n'), 1) << log;
  return log;
}

class DiskTierTest : public testing::Test {
 protected:
  std::unique_ptr<Tier> open(uint64_t entries) const {
    return open_disk_tier(folder.path(), entries * (kHeaderBytes + kBytes));
  }

  fs::path path(int number) const { return folder.path() / name(number); }

  std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& item : fs::directory_iterator(folder.path())) {
      names.push_back(item.path().filename());
    }
    std::ranges::sort(names);
    return names;
  }

  void expect_dropped(const std::string& file) const {
    folder.write(name(1), file);
    const auto tier = open(4);
    testing::internal::CaptureStderr();
    EXPECT_FALSE(loads(*tier, 1));
    EXPECT_THAT(only_warning(), HasSubstr("damaged"));
    EXPECT_FALSE(tier->contains(key(1)));
    EXPECT_FALSE(fs::exists(path(1)));
  }

  TempFolder folder;
};

TEST_F(DiskTierTest, EntriesSurviveARestart) {
  store(*open(4), {1, 2, 1});
  const auto tier = open(4);
  EXPECT_TRUE(loads(*tier, 1));
  EXPECT_TRUE(loads(*tier, 2));
  EXPECT_FALSE(loads(*tier, 3));
  EXPECT_FALSE(tier->touch(key(3)));
  EXPECT_THAT(files(), ElementsAre(name(1), name(2)));
}

TEST_F(DiskTierTest, TheLeastRecentlyUsedEntryGoesFirst) {
  const auto tier = open(3);
  store(*tier, {1, 2, 3});
  EXPECT_TRUE(tier->touch(key(1)));
  EXPECT_TRUE(loads(*tier, 2));
  store(*tier, {4, 4});
  EXPECT_THAT(held(*tier), ElementsAre(1, 2, 4));
  EXPECT_THAT(files(), ElementsAre(name(1), name(2), name(4)));
}

TEST_F(DiskTierTest, ASmallerSizeAtTheNextStartTrimsInOrderOfUse) {
  const auto first = open(6);
  store(*first, {5, 3, 6, 1, 4, 2});
  first->touch(key(5));
  loads(*first, 3);
  EXPECT_THAT(held(*open(5)), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(held(*open(3)), ElementsAre(2, 3, 5));
  EXPECT_THAT(held(*open(1)), ElementsAre(3));
  EXPECT_THAT(files(), ElementsAre(name(3)));
}

TEST_F(DiskTierTest, AnEntryDatedInTheFutureStillGrowsOld) {
  store(*open(2), {1});
  fs::last_write_time(path(1), fs::file_time_type::clock::now() + std::chrono::hours(1000));
  store(*open(2), {2});
  EXPECT_THAT(held(*open(1)), ElementsAre(2));
}

TEST_F(DiskTierTest, AChangeToAnyByteOfTheHeaderOrToTheContentsIsAMiss) {
  store(*open(4), {1});
  const std::string good = read_file(path(1));
  ASSERT_EQ(good.size(), kHeaderBytes + kBytes);
  for (size_t at = 0; at < good.size(); at += at < kHeaderBytes ? 1 : 333) {
    SCOPED_TRACE(at);
    std::string changed = good;
    changed[at] ^= 2;
    expect_dropped(changed);
  }
}

TEST_F(DiskTierTest, ATruncatedExtendedZeroedOrRenamedEntryIsAMiss) {
  store(*open(4), {1, 2});
  const std::string good = read_file(path(1));
  for (const size_t size : {size_t{0}, kHeaderBytes - 1, kHeaderBytes, good.size() - 1}) {
    expect_dropped(good.substr(0, size));
  }
  expect_dropped(good + "x");
  expect_dropped(std::string(good.size(), '\0'));
  expect_dropped(read_file(path(2)));
}

TEST_F(DiskTierTest, AfterDamageTouchVouchesOnlyForWhatWasLoadedOrStoredSince) {
  store(*open(4), {1, 2, 3});
  folder.write(name(1), "torn");
  const auto tier = open(4);
  EXPECT_TRUE(tier->touch(key(2)));
  EXPECT_FALSE(loads(*tier, 1));
  EXPECT_TRUE(loads(*tier, 3));
  store(*tier, {4});
  EXPECT_FALSE(tier->touch(key(2)));
  EXPECT_TRUE(tier->touch(key(3)));
  EXPECT_TRUE(tier->touch(key(4)));
  EXPECT_THAT(files(), ElementsAre(name(3), name(4)));
}

TEST_F(DiskTierTest, AnEntryAskedForAtAnotherSizeIsDropped) {
  const auto tier = open(4);
  store(*tier, {1});
  std::vector<std::byte> shorter(kBytes - 1);
  EXPECT_FALSE(tier->load(key(1), shorter));
  EXPECT_THAT(files(), IsEmpty());
}

TEST_F(DiskTierTest, UnfinishedWritesAreRemovedAndOtherFilesAreNeitherCountedNorTouched) {
  std::vector<std::string> others = {"a",
                                     "notes.tmp",
                                     "model.weft-kv",
                                     name(7) + ".bak",
                                     name(7) + ".1.tmp",
                                     name(7) + ".0123456789abcdef.tmp~",
                                     name(7).substr(1),
                                     "0000000000000ABC0000000000000007.weft-kv"};
  for (const std::string& other : others) folder.write(other, std::string(5 * kBytes, 'x'));
  folder.write(name(7) + ".0123456789abcdef.tmp", "half");
  folder.write("inner/" + name(8), "kept");
  EXPECT_THAT(held(*open(100)), IsEmpty());
  store(*open(2), {1, 2, 3});
  EXPECT_THAT(held(*open(2)), ElementsAre(2, 3));
  open(0);
  others.emplace_back("inner");
  EXPECT_THAT(files(), UnorderedElementsAreArray(others));
  EXPECT_EQ(read_file(folder.path() / "inner" / name(8)), "kept");
}

TEST_F(DiskTierTest, APipeLinkOrFolderUnderAnEntrysNameIsAMissAndLeadsNowhere) {
  const auto running = open(8);
  store(*running, {1, 2, 3});
  const TempFolder elsewhere;
  const fs::path target = elsewhere.path() / "entry";
  fs::rename(path(1), target);
  fs::create_symlink(target, path(1));
  fs::remove(path(2));
  ASSERT_EQ(mkfifo(path(2).c_str(), 0600), 0);
  fs::remove(path(3));
  fs::create_directory(path(3));
  const fs::file_time_type written = fs::last_write_time(target);

  const auto restarted = open(8);
  EXPECT_THAT(held(*restarted), IsEmpty());
  running->touch(key(1));
  for (const int number : {1, 2, 3}) EXPECT_FALSE(loads(*running, number));
  fs::create_symlink(target, path(4));
  ASSERT_EQ(mkfifo(path(5).c_str(), 0600), 0);
  store(*restarted, {3, 4, 5});
  EXPECT_TRUE(loads(*restarted, 4));
  EXPECT_TRUE(loads(*restarted, 5));
  EXPECT_EQ(fs::last_write_time(target), written);
  EXPECT_THAT(files(), ElementsAre(name(3), name(4), name(5)));
}

TEST_F(DiskTierTest, AnotherUsersEntryIsNotTrusted) {
  const auto running = open(4);
  store(*running, {1});
  if (chown(path(1).c_str(), kNobody, kNobody) != 0) GTEST_SKIP() << "only root can give it away";
  EXPECT_THAT(held(*open(4)), IsEmpty());
  EXPECT_FALSE(loads(*running, 1));
}

TEST_F(DiskTierTest, NewFoldersAndFilesArePrivateWhateverTheUmask) {
  const mode_t previous = umask(0);
  store(*open_disk_tier(folder.path() / "a/b/", 1 << 20), {1});
  umask(previous);
  EXPECT_EQ(fs::status(folder.path() / "a").permissions(), fs::perms{0700});
  EXPECT_EQ(fs::status(folder.path() / "a/b").permissions(), fs::perms{0700});
  EXPECT_EQ(fs::status(folder.path() / "a/b" / name(1)).permissions(), fs::perms{0600});
}

TEST_F(DiskTierTest, TwoUsersOfOneFolderNeverSeeAWrongOrHalfWrittenEntry) {
  const auto work = [&](int stride) {
    for (int restart = 0; restart < 20; ++restart) {
      const auto tier = open(3);
      for (int step = 0; step < 50; ++step) {
        if (!loads(*tier, step * stride % 4)) store(*tier, {step * stride % 4});
      }
    }
  };
  testing::internal::CaptureStderr();
  std::thread other(work, 1);
  work(3);
  other.join();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(DiskTierTest, AnEntryThatAnotherProcessEvictedIsForgotten) {
  const auto tier = open(4);
  store(*tier, {1, 2, 3});
  open(1);
  EXPECT_FALSE(tier->touch(key(1)));
  EXPECT_FALSE(loads(*tier, 2));
  EXPECT_THAT(held(*tier), ElementsAre(3));
}

TEST_F(DiskTierTest, AFullDiskWarnsOnceKeepsWhatItHasAndIsUsedAgainLater) {
  const auto tier = open(4);
  store(*tier, {1});
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit half_an_entry{kBytes / 2, usual.rlim_max};
  testing::internal::CaptureStderr();
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &half_an_entry);
  for (int attempt = 0; attempt < 200; ++attempt) store(*tier, {2});
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(only_warning(), HasSubstr("cannot be written to"));
  EXPECT_THAT(files(), ElementsAre(name(1)));
  EXPECT_FALSE(tier->contains(key(2)));
  EXPECT_TRUE(loads(*tier, 1));

  for (int attempt = 0; attempt < 100; ++attempt) store(*tier, {2});
  EXPECT_TRUE(loads(*tier, 2));
}

TEST_F(DiskTierTest, AVanishedFolderWarnsOnceAndThenMisses) {
  const auto tier = open(4);
  store(*tier, {1});
  fs::remove_all(folder.path());
  testing::internal::CaptureStderr();
  for (int number = 1; number < 200; ++number) {
    EXPECT_FALSE(loads(*tier, number));
    store(*tier, {number});
  }
  EXPECT_THAT(only_warning(), HasSubstr(folder.path().string()));
  EXPECT_THAT(held(*tier), IsEmpty());
}

TEST_F(DiskTierTest, AnEntryThatCanNeverFitWarnsOnceAndEvictsNothing) {
  const auto tier = open(1);
  store(*tier, {1});
  testing::internal::CaptureStderr();
  for (const int number : {2, 3}) tier->store(key(number), std::vector<std::byte>(kBytes + 1));
  EXPECT_THAT(only_warning(), HasSubstr("too small"));
  EXPECT_THAT(held(*tier), ElementsAre(1));
}

TEST_F(DiskTierTest, OpeningSaysWhyAPathWillNotDo) {
  const fs::path file = folder.write("file", "kept");
  EXPECT_THAT([&] { open_disk_tier(file, 1); }, fails_with(file.string(), "not a folder"));
  EXPECT_THAT([&] { open_disk_tier(file / "below", 1); }, fails_with("not a folder"));
  EXPECT_THAT([&] { open_disk_tier("", 1); }, fails_with("disk_cache_path"));

  fs::permissions(folder.path(), fs::perms{0555});
  const uid_t user = geteuid();
  if (user == 0 && seteuid(kNobody) != 0) GTEST_SKIP() << "root may write anywhere";
  EXPECT_THAT([&] { open(1); }, fails_with(folder.path().string(), "Permission denied"));
  EXPECT_EQ(seteuid(user), 0);
  fs::permissions(folder.path(), fs::perms::owner_all);
}

}  // namespace
}  // namespace weft
