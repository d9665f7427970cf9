#include "base/host.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/resource.h>

#include "support/temp_folder.h"

namespace weft {
namespace {

class Host : public testing::Test {
 protected:
  Host() {
    root.write("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable:    8000 kB\n");
  }

  void write_cgroup(const std::string& name, const std::string& contents) {
    root.write("sys/fs/cgroup/" + name, contents + "\n");
  }
  size_t memory() { return available_memory(root.path()); }

  TempFolder root;
};

TEST_F(Host, MemoryIsWhatTheKernelCallsAvailable) { EXPECT_EQ(memory(), 8000u * 1024); }

TEST_F(Host, TheTightestVersion2AncestorLimitsMemoryAndItsCachedFilesGiveWay) {
  root.write("proc/self/cgroup", "0::/pod/app\n");
  write_cgroup("pod/app/memory.max", "max");
  EXPECT_EQ(memory(), 8000u * 1024);
  write_cgroup("memory.max", "6000");
  write_cgroup("pod/memory.max", "5000");
  write_cgroup("pod/memory.stat", "anon_thp 7\nanon 1200\nfile 3000");
  write_cgroup("other/memory.max", "1");
  EXPECT_EQ(memory(), 3800u);
  write_cgroup("pod/memory.stat", "anon 5001");
  EXPECT_EQ(memory(), 0u);
}

TEST_F(Host, AVersion1CgroupLimitsMemory) {
  root.write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/app\n1:name=systemd:/other\n");
  write_cgroup("memory/memory.limit_in_bytes", "9223372036854771712");  // No limit.
  write_cgroup("memory/other/memory.limit_in_bytes", "1");
  EXPECT_EQ(memory(), 8000u * 1024);
  write_cgroup("memory/app/memory.limit_in_bytes", "5000");
  write_cgroup("memory/app/memory.stat", "rss 1\ntotal_cache 3000\ntotal_rss 700");
  EXPECT_EQ(memory(), 4300u);
}

TEST_F(Host, AContainerThatSeesItsOwnCgroupAsTheRootIsLimitedToo) {
  root.write("proc/self/cgroup", "4:memory:/docker/0123\n");
  write_cgroup("memory/memory.limit_in_bytes", "5000");
  EXPECT_EQ(memory(), 5000u);
}

TEST_F(Host, AnAddressSpaceLimitCountsWhatIsAlreadyMapped) {
  constexpr rlim_t kLimit = rlim_t{1} << 60;  // So high that it hinders nothing.
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &before), 0);
  if (before.rlim_cur != RLIM_INFINITY) GTEST_SKIP() << "this process has a limit already";
  root.write("proc/self/status", "VmSize:\t" + std::to_string(kLimit / 1024 - 3) + " kB\n");
  const rlimit limited{kLimit, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limited), 0);
  EXPECT_EQ(memory(), 3u * 1024);
  setrlimit(RLIMIT_AS, &before);
}

// A fake root cannot fake the affinity mask, and a limit shows only below that.
class Cores : public Host {
 protected:
  void SetUp() override {
    ASSERT_EQ(sched_getaffinity(0, sizeof mask, &mask), 0);
    allowed = CPU_COUNT(&mask);
    if (allowed < 2) GTEST_SKIP() << "this needs two processors";
  }

  int cores() { return usable_cores(root.path()); }

  cpu_set_t mask{};
  int allowed = 0;
};

TEST_F(Cores, AreThoseOfTheAffinityMask) {
  EXPECT_EQ(cores(), allowed);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(cores(), 1);
  sched_setaffinity(0, sizeof mask, &mask);
}

TEST_F(Cores, CountHardwareThreadsOfOneCoreOnce) {
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &mask)) continue;
    root.write(
        "sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/thread_siblings_list",
        "0-1023\n");
  }
  EXPECT_EQ(cores(), 1);
  EXPECT_EQ(usable_hardware_threads(root.path()), allowed);
}

TEST_F(Cores, AreLimitedByAVersion2QuotaRoundedUp) {
  root.write("proc/self/cgroup", "0::/pod/app\n");
  write_cgroup("pod/app/cpu.max", "max 100000");
  EXPECT_EQ(cores(), allowed);
  for (const auto& [quota, expected] : {std::pair{"110000 100000", 2},
                                        {"200000 200000", 1},
                                        {"1000 100000", 1},
                                        {"100000 0", allowed},
                                        {"nonsense", allowed}}) {
    write_cgroup("pod/cpu.max", quota);
    EXPECT_EQ(cores(), expected) << quota;
  }
}

TEST_F(Cores, AreLimitedByAVersion1Quota) {
  root.write("proc/self/cgroup", "6:cpuset:/other\n5:cpuacct,cpu:/app\n");
  for (const std::string group : {"cpu/app/", "cpu/other/"}) {
    write_cgroup(group + "cpu.cfs_period_us", "100000");
    write_cgroup(group + "cpu.cfs_quota_us", group == "cpu/app/" ? "-1" : "1");
  }
  EXPECT_EQ(cores(), allowed);
  write_cgroup("cpu/app/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(cores(), 1);
}

}  // namespace
}  // namespace weft
