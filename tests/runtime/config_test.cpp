// Each key of the config has its effect, and each mistake its message.
#include <gtest/gtest.h>

#include "support/errors.hpp"
#include "support/mock_backend.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

TEST(Config, SetsTheDefaultDTypes) {
  const Runtime runtime = Runtime::from_json(
      R"({"dtypes": {"floating": "Double", "integer": "int32", "complex": "complex128"}})");
  const Tensor integers = runtime.full({2}, 3);
  EXPECT_EQ(integers.dtype(), DType::int32);
  EXPECT_EQ(runtime.ones({2}).dtype(), DType::float64);
  EXPECT_EQ((integers / integers).dtype(), DType::float64);
  EXPECT_EQ(exp(integers).dtype(), DType::float64);
  EXPECT_EQ((integers * std::complex(0.F, 1.F)).dtype(), DType::complex128);
  EXPECT_EQ(sum(astype(integers, DType::uint8)).dtype(), DType::uint32);
  EXPECT_EQ(sum(astype(integers, DType::int64)).dtype(), DType::int64);
}

TEST(Config, DisablesDTypesForTheHostButNotInsideOps) {
  const Runtime runtime =
      Runtime::from_json(R"({"dtypes": {"disabled": ["float32", "int16"], "floating": "half"}})");
  float number = 0;
  const Tensor x = runtime.ones({2});
  EXPECT_ERROR(runtime.empty({1}, DType::float32), dtype, "float32", "/dtypes/disabled");
  EXPECT_ERROR(runtime.wrap(&number, {1}), dtype, "/dtypes/disabled");
  EXPECT_ERROR(astype(x, DType::float32), dtype, "/dtypes/disabled");
  EXPECT_ERROR(reinterpret(x, DType::int16), dtype, "/dtypes/disabled");
  EXPECT_ERROR(x + astype(x, DType::bfloat16), dtype, "/dtypes/disabled");
  EXPECT_EQ(sum(x + x).item<float>(), 4);
}

TEST(Config, MakesTheFirstPresentDeviceTheDefaultAndOthersUnusable) {
  const Runtime runtime = Runtime::from_json(R"({"devices": ["absent:0", "mock:1"]})");
  EXPECT_EQ(runtime.default_device(), Cpu{});
  add_mock_backend(runtime, {.devices = 2});
  EXPECT_EQ(runtime.ones({1}).device(), Device("mock:1"));
  EXPECT_EQ(runtime.ones({1}).to("cpu").device(), Cpu{});
  EXPECT_ERROR(runtime.ones({1}, {}, "mock:0"), unavailable, "mock:0", "/devices");

  const Runtime plain;
  add_mock_backend(plain);
  EXPECT_EQ(plain.default_device(), Cpu{});
}

TEST(Config, WarnsOnceOfATypeOfDeviceThatNoPluginHas) {
  std::vector<std::string> warnings;
  const auto start = [&](const char* config) {
    warnings.clear();
    const auto log = [&](std::string_view message) { warnings.emplace_back(message); };
    EXPECT_EQ(Runtime::from_json(config, {.log = log}).default_device(), Cpu{});
  };
  start(R"({"devices": ["cpu", "hip:0", "hip:1", "tpu"]})");
  ASSERT_EQ(warnings.size(), 2U);
  EXPECT_TRUE(
      warnings[0].starts_with(R"(config: /devices/1: no plugin has devices of the type "hip")"));
  EXPECT_NE(warnings[0].find("rocm"), std::string::npos);
  start(R"({"devices": ["hip:0", "cpu", "gpu"], "plugins": {"hip": {}}})");
  EXPECT_TRUE(warnings.empty());
}

TEST(Config, ReadsSizesInAnyUnit) {
  const std::pair<std::string, std::uint64_t> cases[] = {
      {"4096", 4096},        {"1e9", 1000000000},        {R"("8GiB")", 8UL << 30},
      {R"("1.5 kb")", 1500}, {R"("8G")", 8'000'000'000}, {R"("512Mi")", 512UL << 20},
      {R"("64k")", 64'000}};
  for (const auto& [text, limit] : cases) {
    const Runtime runtime =
        Runtime::from_json(R"({"plugins": {"cpu": {"memory_limit": )" + text + "}}}");
    EXPECT_EQ(runtime.memory_statistics().limit_bytes, limit);
  }
}

TEST(Config, MayHaveAByteOrderMarkCrlfAndComments) {
  const ScratchFolder folder;
  const std::string path = folder.write(
      "my config.json",
      "\xEF\xBB\xBF// Wide.\r\n{\r\n \"dtypes\": /* all */ {\"floating\": \"float64\"}\r\n}\r\n");
  EXPECT_EQ(Runtime::from_file(path).default_dtype(), DType::float64);
}

TEST(Config, MistakesGiveTheFileThePlaceAndTheRemedy) {
  const std::pair<std::string, std::string> cases[] = {
      {R"({"dtypes": {"floating": "flaot32"}})",
       R"(/dtypes/floating: unknown dtype "flaot32"; did you mean "float32"?)"},
      {R"({"dtypes": {"floating": "int8"}})", "/dtypes/floating: expected one of float16, "},
      {R"({"dtypes": {"integer": "int8", "disabled": ["int8"]}})", "/dtypes/integer: int8 cannot"},
      {R"({"dtypes": {"disabled": "int8"}})", R"(/dtypes/disabled: expected a list, not "int8")"},
      {R"({"devcies": []})", R"(/devcies: unknown key "devcies"; did you mean "devices"?)"},
      {R"({"devices": ["cpu", "cuda:x"]})", R"(/devices/1: "cuda:x" is not a device)"},
      {R"({"devices": ["cup"]})",
       R"(/devices/0: unknown type of device "cup"; did you mean "cpu"?)"},
      {R"({"fallback": "Warning"})", R"(/fallback: unknown choice "Warning")"},
      {R"({"fallback": "warn", "fallback": "allow"})", "/fallback: duplicate key"},
      {R"({"plugin_dirs": [0, {"a/b": 1, "a/b": 2}]})", "/plugin_dirs/1/a~1b: duplicate key"},
      {R"({"future": 1, "version": 2})", "/version: expected 1"},
      {R"({"plugins": {"CPU": {}}})", R"(/plugins/CPU: unknown plugin "CPU"; did you mean "cpu"?)"},
      {R"({"plugins": {"cpu": {"thread": 1}}})",
       R"(/plugins/cpu/thread: unknown key "thread"; did you mean "threads"?)"},
      {R"({"plugins": {"cpu": {"threads": "4"}}})",
       R"(/plugins/cpu/threads: expected an integer, not "4")"},
      {R"({"plugins": {"cpu": {"threads": 0}}})",
       "/plugins/cpu/threads: expected an integer of at least 1"},
      {R"({"plugins": {"cpu": {"memory_limit": "8i"}}})",
       "/plugins/cpu/memory_limit: expected a number of bytes"},
      {R"({"plugins": {"cpu": {"cache_limit": -1}}})",
       "/plugins/cpu/cache_limit: expected a number of bytes"},
      {R"({"plugins": {"cpu": {"enabled": 1}}})",
       "/plugins/cpu/enabled: expected true or false, not 1"},
      {R"({"plugins": {"absent": {"required": true}}})",
       "/plugins/absent: absent is required, but no plugin"},
      {"[]", "expected an object, not a list"},
      {"{\n  \"version\": 1,\n}", "the comma at line 2, column 15 has nothing after it but '}'"},
      {"{\"devices\": [\"//\\\"\", /* a, */ // b,\r\n]}",
       "/devices: the comma at line 1, column 20"},
      {"{\n  \"version\": 1 /* , */ ]", "not valid JSON in UTF-8: parse error at line 2"},
      {R"({"plugin_dirs": ["~ann/plugins"]})", R"(/plugin_dirs/0: expected "~/")"},
      {"", "not valid JSON: it is empty"},
      {"```json\n{}\n```", "remove Markdown's ``` lines"},
      {std::string("\xFF\xFE{\0}\0", 6), "not valid JSON in UTF-8: byte 4 is zero, as in UTF-16"},
  };
  const ScratchFolder folder;
  for (const auto& [text, message] : cases) {
    const std::string path = folder.write("gpu.json", text);
    EXPECT_ERROR(Runtime::from_file(path), config, path + ": ", message) << text;
  }
  EXPECT_ERROR(Runtime::from_file(folder.path() / "none.json"), config, "none.json",
               "No such file");
  EXPECT_ERROR(Runtime::from_file(folder.path()), config, "directory");
  EXPECT_ERROR(Runtime::from_json(R"({"plugin_dirs": ["."]})"), config, "config: /plugin_dirs/0",
               "absolute");
}

TEST(Config, IsRefusedPastItsLimits) {
  EXPECT_ERROR(Runtime::from_json(std::string(100000, '[')), config, "deeper than the limit of 16");
  EXPECT_ERROR(Runtime::from_json("{}" + std::string(1 << 20, ' ')), config, "limit of 1 MiB");
  EXPECT_ERROR(Runtime::from_file("/dev/zero"), config, "limit of 1 MiB");
}

TEST(Config, MayNameWhatThisMachineLacks) {
  const Runtime runtime = Runtime::from_json(
      R"({"plugins": {"absent": {"memory_limit": "8GiB"}, "rocm": {"enabled": false}}, "devices": ["absent:0", "cpu"]})");
  EXPECT_EQ(runtime.ones({1}).device(), Cpu{});
}

}  // namespace
}  // namespace tenon::test
