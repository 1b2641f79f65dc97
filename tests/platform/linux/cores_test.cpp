// The chips are made up, after real ones. Their files are laid out as Linux's documents on the sysfs of processors
// describe them, and the registers' values are those of Arm's manuals.
#include "platform/cores.hpp"

#include <sched.h>

#include <numeric>
#include <thread>

#include "platform/linux/arm_cores.hpp"
#include "platform/linux/system_root.hpp"

namespace halfpixel::platform {
namespace {

constexpr const char* kA53 = "0x00000000410fd034\n";
constexpr const char* kA55 = "0x00000000412fd050\n";
constexpr const char* kA72 = "0x00000000410fd083\n";
constexpr const char* kA76 = "0x00000000414fd0b1\n";
constexpr const char* kX1 = "0x00000000411fd440\n";
constexpr const char* kUnknown = "0x00000000611f0221\n";

using Ids = std::vector<int>;

class ArmCoresTest : public SystemRootTest {
 protected:
  // Without a size, Linux still lists the cores that share the cache.
  void add(int count, const char* midr, int capacity, const std::string& cache = {}, bool is_shared = false) {
    const std::string cluster = std::to_string(count_) + "-" + std::to_string(count_ + count - 1);
    for (int i = 0; i < count; ++i, ++count_) {
      const std::string folder = "sys/devices/system/cpu/cpu" + std::to_string(count_);
      if (midr != nullptr) write(folder + "/regs/identification/midr_el1", midr);
      write(folder + "/cpu_capacity", std::to_string(capacity) + "\n");
      write(folder + "/cache/index2/shared_cpu_list", (is_shared ? cluster : std::to_string(count_)) + "\n");
      if (!cache.empty()) write(folder + "/cache/index2/size", cache + "\n");
    }
  }

  Cluster big(uint32_t own_midr = 0) const {
    Ids all(count_);
    std::iota(all.begin(), all.end(), 0);
    return big_arm_cores(all, own_midr, root());
  }

 private:
  int count_ = 0;
};

TEST_F(ArmCoresTest, LeavesOutTheLittleCluster) {
  add(4, kA55, 414, "128K");
  add(4, kA76, 1024, "512K");
  EXPECT_EQ(big().ids, (Ids{4, 5, 6, 7}));
  EXPECT_FALSE(big().is_in_order);
  EXPECT_EQ(big().cache_bytes, 512 << 10);
  EXPECT_EQ(big().ids_for(4), big().ids);
  EXPECT_EQ(big().ids_for(5), Ids{});
}

TEST_F(ArmCoresTest, ChoosesWithinTheMask) {
  add(4, kA55, 414, "64K");
  add(4, kA76, 1024, "512K");
  EXPECT_EQ(big_arm_cores({2, 3, 6}, 0, root()).ids, Ids{6});
  const Cluster little = big_arm_cores({1, 2}, 0, root());
  EXPECT_EQ(little.ids, (Ids{1, 2}));
  EXPECT_TRUE(little.is_in_order);
  EXPECT_EQ(little.cache_bytes, 64 << 10);
  EXPECT_EQ(little.ids_for(2), Ids{});
}

TEST_F(ArmCoresTest, KeepsTheMiddleOfThreeKindsAndPlansForItsCache) {
  add(4, kA55, 160, "128K");
  add(2, kA76, 498, "256K");
  add(2, kX1, 1024, "1024K");
  EXPECT_EQ(big().ids, (Ids{4, 5, 6, 7}));
  EXPECT_EQ(big().cache_bytes, 256 << 10);
}

TEST_F(ArmCoresTest, KeepsAClusterThatOnlyHasALowerClock) {
  add(4, kA53, 1024);
  add(4, kA53, 801);
  EXPECT_EQ(big().ids.size(), 8);
  EXPECT_TRUE(big().is_in_order);
}

TEST_F(ArmCoresTest, TellsDesignsThatItDoesNotKnowApartByCapacity) {
  add(2, kUnknown, 1024, "12288K", /*is_shared=*/true);
  add(2, kUnknown, 460, "4096K", /*is_shared=*/true);
  add(1, kUnknown, 1000, "2048K");
  EXPECT_EQ(big().ids, (Ids{0, 1, 4}));
}

TEST_F(ArmCoresTest, TellsCoresApartByDesignWhereTheFirmwareGivesNoCapacities) {
  add(4, kA53, 1024);
  add(2, kA72, 1024);
  EXPECT_EQ(big().ids, (Ids{4, 5}));
  EXPECT_EQ(big().cache_bytes, 256 << 10);
}

TEST_F(ArmCoresTest, DividesASharedCache) {
  add(4, kA72, 1024, "2048K", /*is_shared=*/true);
  EXPECT_EQ(big().cache_bytes, 512 << 10);
  write("sys/devices/system/cpu/cpu0/cache/index2/shared_cpu_list", "0,2-3,8-11,15\n");
  EXPECT_EQ(big().cache_bytes, 256 << 10);
  write("sys/devices/system/cpu/cpu0/cache/index2/shared_cpu_list", "0-255\n");
  EXPECT_EQ(big().cache_bytes, 64 << 10);
}

TEST_F(ArmCoresTest, UsesAllOfAServer) {
  add(32, kUnknown, 1024, "1024K");
  EXPECT_EQ(big().ids.size(), 32);
  EXPECT_EQ(big().cache_bytes, 1 << 20);
  EXPECT_EQ(big().ids_for(2), Ids{});
}

TEST_F(ArmCoresTest, BelievesItsOwnRegisterAndNotAnEmulatorsHost) {
  add(1, nullptr, 1024, "2048K");
  add(1, nullptr, 400, "2048K");
  const Cluster a55 = big(0x412FD050);
  EXPECT_EQ(a55.ids, (Ids{0, 1}));
  EXPECT_TRUE(a55.is_in_order);
  EXPECT_EQ(a55.cache_bytes, 128 << 10);
}

TEST_F(ArmCoresTest, NeedsNoFiles) {
  const Cluster cluster = big_arm_cores({0, 1, 2}, 0, root());
  EXPECT_EQ(cluster.ids, (Ids{0, 1, 2}));
  EXPECT_EQ(cluster.cache_bytes, 512 << 10);
}

TEST(Cores, FollowTheMaskOfTheThreadThatAsks) {
  const Ids all = big_cores().ids;
  const Ids last = {all.back()};
  std::thread([&] {
    keep_thread_to(last);
    EXPECT_EQ(sched_getcpu(), last[0]);
    EXPECT_EQ(big_cores().ids, last);
  }).join();
  EXPECT_EQ(big_cores().ids, all);
}

}  // namespace
}  // namespace halfpixel::platform
