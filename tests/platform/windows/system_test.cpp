#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <thread>

#include "platform/file.hpp"
#include "platform/library.hpp"
#include "platform/paths.hpp"
#include "platform/resources.hpp"
#include "platform/waiting.hpp"
#include "platform/windows/cores.hpp"
#include "platform/windows/win32.hpp"

namespace halfpixel::platform {
namespace {

namespace fs = std::filesystem;
using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;

Record core(KAFFINITY mask, BYTE efficiency_class) {
  Record record = {};
  record.Relationship = RelationProcessorCore;
  record.Size = sizeof record;
  reinterpret_cast<BYTE*>(&record.Processor)[1] = efficiency_class;
  record.Processor.GroupMask[0].Mask = mask;
  return record;
}

Record cache(BYTE level, KAFFINITY mask, DWORD kilobytes) {
  Record record = {};
  record.Relationship = RelationCache;
  record.Size = sizeof record;
  record.Cache.Level = level;
  record.Cache.CacheSize = kilobytes << 10U;
  record.Cache.GroupMask.Mask = mask;
  return record;
}

// Two fast cores of two threads each, and four efficient ones that share a cache.
Cluster on_hybrid_chip(const std::vector<int>& allowed) {
  const Record records[] = {core(0x03, 1),        cache(1, 0x03, 48),  cache(2, 0x03, 1280), core(0x0C, 1),
                            cache(2, 0x0C, 1280), core(0x10, 0),       core(0x20, 0),        core(0x40, 0),
                            core(0x80, 0),        cache(2, 0xF0, 2048)};
  return big_windows_cores(allowed, std::as_bytes(std::span(records)));
}

TEST(WindowsCores, LeavesOutEfficientOnesUnlessThereAreNoOthers) {
  const Cluster big = on_hybrid_chip({0, 1, 2, 3, 4, 5, 6, 7});
  EXPECT_EQ(big.ids, (std::vector{0, 1, 2, 3}));
  EXPECT_TRUE(big.has_neighbors);
  EXPECT_EQ(big.cache_bytes, 1280 << 10);
  const Cluster little = on_hybrid_chip({5, 6});
  EXPECT_EQ(little.ids, (std::vector{5, 6}));
  EXPECT_FALSE(little.has_neighbors);
  EXPECT_EQ(little.cache_bytes, 512 << 10);
}

TEST(WindowsCores, FollowTheThreadsAffinity) {
  std::thread([] {
    const std::vector last = {big_cores().ids.back()};
    keep_thread_to(last);
    EXPECT_EQ(big_cores().ids, last);
    EXPECT_EQ(usable_cores(), 1);
  }).join();
}

TEST(WindowsMemory, HasABound) {
  EXPECT_GT(memory_budget().capacity, int64_t{1} << 28);
  EXPECT_LT(memory_budget().capacity, int64_t{1} << 47);
}

TEST(WindowsPaths, AreWideInsideAndUtf8Outside) {
  EXPECT_EQ(to_path("\xD0\xB6\xF0\x9F\x99\x82").native(), L"\x0436\xD83D\xDE42");
  EXPECT_EQ(to_text(L"\x0436\xD83D\xDE42"), "\xD0\xB6\xF0\x9F\x99\x82");
  EXPECT_EQ(to_text(to_path("")), "");
  EXPECT_EQ(unlimited(L"C:/a/../b"), LR"(\\?\C:\b)");
  EXPECT_EQ(unlimited(LR"(\\server\share\b)"), LR"(\\?\UNC\server\share\b)");
}

TEST(WindowsFiles, AreReplacedWholeAndMappedPrivately) {
  const fs::path folder = fs::temp_directory_path() / (L"\x6A21-" + std::to_wstring(GetCurrentProcessId()));
  const fs::path path = folder / "deeper/file";
  ASSERT_FALSE(write_whole(path, {std::as_bytes(std::span("old", 3))}));
  ASSERT_FALSE(write_whole(path, {std::as_bytes(std::span("new", 3)), std::as_bytes(std::span("er", 2))}, 1'000'000));
  EXPECT_EQ(std::distance(fs::directory_iterator(path.parent_path()), {}), 1);

  std::error_code failure;
  std::unique_ptr<File> file = File::open(path, failure);
  ASSERT_TRUE(file);
  EXPECT_EQ(file->version().modified_ns, 1'000'000'000'000'000);
  file->set_modified(2'000'000);
  EXPECT_EQ(file->version().modified_ns, 2'000'000'000'000'000);
  std::shared_ptr<std::byte> view = file->map(5);
  view.get()[4] = std::byte{'!'};
  std::string end(2, ' ');
  EXPECT_FALSE(file->read(4, std::as_writable_bytes(std::span(end))));
  EXPECT_TRUE(file->read(3, std::as_writable_bytes(std::span(end))));
  EXPECT_EQ(end, "er");
  file.reset();
  EXPECT_EQ(std::memcmp(view.get(), "newe!", 5), 0);

  view.reset();
  EXPECT_FALSE(File::open(folder, failure));
  EXPECT_EQ(failure, std::errc::is_a_directory);
  fs::remove_all(folder);
}

TEST(WindowsMath, RoundsWhatIsJustUnderAHalfDown) {
  const volatile float narrow = std::nextafter(0.5F, 0.0F);
  const volatile double wide = std::nextafter(0.5, 0.0);
  EXPECT_EQ(std::round(narrow), 0);
  EXPECT_EQ(std::round(-wide), 0);
  EXPECT_EQ(std::lround(narrow), 0);
  EXPECT_EQ(std::llround(wide), 0);
  EXPECT_EQ(std::round(-narrow - 2), -3);
}

TEST(WindowsLibraries, LoadOrSayWhyNot) {
  EXPECT_EQ(own_binary().filename(), "halfpixel_tests.exe");
  EXPECT_NE(SharedLibrary("kernel32.dll").symbol("GetTickCount"), nullptr);
  EXPECT_TRUE(SharedLibrary("absent.dll").failure().starts_with("absent.dll: "));
}

TEST(WindowsThreads, MissNoWakeUp) {
  constexpr uint32_t kTurns = 20'000;
  std::atomic<uint32_t> turn = 0;
  const auto play = [&](uint32_t first) {
    for (uint32_t own = first; own < kTurns; own += 2) {
      wait_while(turn, own - 1);
      ++turn;
      wake_one(turn);
    }
  };
  std::thread other(play, 1);
  play(0);
  other.join();
  EXPECT_EQ(turn, kTurns);
}

TEST(WindowsThreads, DestroyTheirObjectsBeforeFreeingThem) {
  static std::atomic<int> intact;
  struct Marked {
    volatile uint64_t marks[4] = {1, 2, 3, 4};
    ~Marked() { intact += marks[0] == 1 && marks[1] == 2 && marks[2] == 3 && marks[3] == 4 ? 1 : 0; }
  };
  constexpr auto kTouch = [](void* /*nothing*/) -> DWORD {
    thread_local Marked own;
    return own.marks[0];
  };
  intact = 0;
  std::thread(kTouch, nullptr).join();
  WaitForSingleObject(OwnedHandle(CreateThread(nullptr, 0, kTouch, nullptr, 0, nullptr)).get(), INFINITE);
  EXPECT_EQ(intact, 2);
}

}  // namespace
}  // namespace halfpixel::platform
