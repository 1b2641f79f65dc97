// The files are laid out as the kernel's documents on /proc and on both versions of control groups describe them.
#include "platform/linux/resources.hpp"

#include "platform/linux/system_root.hpp"

namespace halfpixel::platform {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

class MemoryBudgetTest : public SystemRootTest {
 protected:
  void SetUp() override {
    write("proc/meminfo", "MemTotal: 900000 kB\nMemAvailable: 512000 kB\nSwapTotal: 0 kB\nSwapFree: 1024 kB\n");
    write("proc/self/status", "Name:\tRss\nRssAnon:\t2048 kB\nRssFile:\t9999 kB\n");
  }

  using SystemRootTest::write;
  void write(const std::filesystem::path& name, int64_t megabytes) const {
    write(name, std::to_string(megabytes * kMegabyte) + "\n");
  }
  MemoryBudget budget() const { return memory_budget(root()); }
};

TEST_F(MemoryBudgetTest, IsTheMachinesOutsideAnyGroup) {
  EXPECT_EQ(budget().available, 501 * kMegabyte);
  EXPECT_EQ(budget().resident, 2 * kMegabyte);
}

TEST_F(MemoryBudgetTest, HeedsAGroupAboveOurOwnAndCountsCachedFilesAsFree) {
  write("proc/self/cgroup", "0::/apps/ours\n");
  write("sys/fs/cgroup/apps/ours/memory.max", "max\n");
  write("sys/fs/cgroup/apps/memory.max", 300);
  write("sys/fs/cgroup/apps/memory.current", 250);
  write("sys/fs/cgroup/apps/memory.stat", "anon 1\ninactive_file 10485760\nactive_file 20971520\n");
  EXPECT_EQ(budget().capacity, 300 * kMegabyte);
  EXPECT_EQ(budget().available, 80 * kMegabyte);
}

TEST_F(MemoryBudgetTest, HeedsVersionOneInAContainerThatSeesOnlyItsOwnGroup) {
  write("proc/self/cgroup", "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", 200);
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", 50);
  EXPECT_EQ(budget().capacity, 200 * kMegabyte);
  EXPECT_EQ(budget().available, 150 * kMegabyte);
}

using CoreQuotaTest = SystemRootTest;

TEST_F(CoreQuotaTest, IsTheLeastOfNestedGroupsRoundedUp) {
  write("proc/self/cgroup", "0::/pods/ours/worker\n");
  write("sys/fs/cgroup/pods/ours/worker/cpu.max", "max 100000\n");
  EXPECT_EQ(core_quota(root()), std::nullopt);
  write("sys/fs/cgroup/pods/ours/cpu.max", "400000 100000\n");
  EXPECT_EQ(core_quota(root()), 4);
  write("sys/fs/cgroup/pods/cpu.max", "125000 50000\n");
  EXPECT_EQ(core_quota(root()), 3);
  write("sys/fs/cgroup/cpu.max", "1000 100000\n");
  EXPECT_EQ(core_quota(root()), 1);
}

TEST_F(CoreQuotaTest, HeedsVersionOneAndNoOtherControllersGroup) {
  write("proc/self/cgroup", "6:cpuset:/other\n5:cpu,cpuacct:/docker/a:b\n0::/\n");
  const auto limit = [this](const std::string& group, const std::string& quota) {
    write("sys/fs/cgroup/cpu/" + group + "/cpu.cfs_quota_us", quota);
    write("sys/fs/cgroup/cpu/" + group + "/cpu.cfs_period_us", "100000\n");
  };
  limit("other", "100000\n");
  limit("docker", "-1\n");
  EXPECT_EQ(core_quota(root()), std::nullopt);
  limit("docker/a:b", "600000\n");
  EXPECT_EQ(core_quota(root()), 6);
  limit("docker", "200000\n");
  EXPECT_EQ(core_quota(root()), 2);
}

}  // namespace
}  // namespace halfpixel::platform
