// The plugin's memory and its config keys.
#include <sched.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "cpu/fixture.hpp"
#include "support/errors.hpp"

namespace tenon::test {
namespace {

/// The kernel's flags on the mapping that holds a tensor.
std::string mapping_flags(const Tensor& x) {
  const auto address = reinterpret_cast<std::uintptr_t>(x.raw()->data);
  std::ifstream mappings("/proc/self/smaps");
  bool inside = false;
  for (std::string line; std::getline(mappings, line);) {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    if (std::istringstream(line) >> std::hex >> begin >> dash >> end && dash == '-') {
      inside = begin <= address && address < end;
    }
    if (inside && line.starts_with("VmFlags:")) return line;
  }
  return "";
}

bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST(CpuMemory, IsAlignedAndWritableToItsEnd) {
  const Runtime runtime;
  for (const int bytes : {300, 4097, (2 << 20) - 1, 2 << 20, (5 << 20) + 1}) {
    const Tensor x = runtime.ones({bytes}, DType::uint8);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.raw()->data) % 64, 0U) << bytes;
    EXPECT_EQ(x[-1].item<int>(), 1);
  }
}

TEST(CpuMemory, RunningOutIsAnErrorAfterWhichAllWorks) {
  const Runtime runtime;
  EXPECT_ERROR(runtime.empty({INT64_C(1) << 60}, DType::uint8), out_of_memory, "cpu");
  EXPECT_EQ(sum(runtime.ones({1 << 20})).item<int>(), 1 << 20);
}

TEST(CpuConfig, HugePagesAreOnUnlessSwitchedOff) {
  if (!std::filesystem::exists("/sys/kernel/mm/transparent_hugepage")) GTEST_SKIP();
  const Tensor x = Runtime().empty({3 << 20});
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.raw()->data) % (2 << 20), 0U);
  EXPECT_PRED2(has, mapping_flags(x), " hg");
  EXPECT_PRED2(has, mapping_flags(cpu_runtime(R"("huge_pages": false)").empty({3 << 20})), " nh");
}

TEST(CpuConfig, VectorTargetIsTheOneNamedOrElseTheWidest) {
  const std::vector<std::string> targets = runnable_targets();
  for (const std::string& target : targets) {
    EXPECT_PRED2(has, cpu_runtime(target_option(target)).info(), target + " vectors");
  }
  EXPECT_PRED2(has, cpu_runtime(target_option("auto")).info(), targets.back() + " vectors");
  EXPECT_PRED2(has, Runtime().info(), targets.back() + " vectors");
}

TEST(CpuConfig, VectorTargetChoosesTheCode) {
  if (runnable_targets().size() == 1) GTEST_SKIP();
  // Only the wider targets fuse multiplications and additions, which shows in exp's last bit.
  std::vector<float> values(1000);
  std::iota(values.begin(), values.end(), 0.0F);
  const auto exps = [&](const std::string& target) {
    return exp(cpu_runtime(target_option(target)).asarray(values) / 100).to_vector<float>();
  };
  EXPECT_FALSE(exps("baseline") == exps("avx2"));
}

TEST(CpuConfig, AVectorTargetThatTheProcessorLacksIsAnError) {
  if (runnable_targets().back() == "avx512") GTEST_SKIP();
  EXPECT_ERROR(cpu_runtime(target_option("avx512")), config, "vector_target", "avx512", "auto");
}

TEST(CpuConfig, WrongValuesAreErrors) {
  EXPECT_ERROR(cpu_runtime(target_option("avx3")), config, "vector_target", "avx2");
  EXPECT_ERROR(cpu_runtime(R"("threads": 0)"), config, "threads");
  EXPECT_ERROR(cpu_runtime(R"("huge_pages": "no")"), config, "huge_pages");
}

TEST(CpuConfig, ThreadsAreClampedToTheAffinityMask) {
  cpu_set_t all;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  const Runtime greedy = cpu_runtime(R"("threads": 9000000000)");
  EXPECT_EQ(tenon_thread_count(greedy.raw()), CPU_COUNT(&all));
  testing::internal::CaptureStderr();
  EXPECT_EQ(sum(greedy.ones({1 << 20})).item<int>(), 1 << 20);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_PRED2(has, Runtime().info(), "1 thread,");
  sched_setaffinity(0, sizeof all, &all);
}

}  // namespace
}  // namespace tenon::test
