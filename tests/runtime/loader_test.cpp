// Finding plugins, and surviving every kind of bad one.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

std::string built(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / "plugins" / ("libtest_" + name + ".so");
}

std::string content_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

class Loader : public testing::Test {
 protected:
  void install(const std::string& name, const std::string& file) const {
    folder.write("plugins/" + file, content_of(built(name)));
  }

  [[nodiscard]] Runtime start(const std::string& plugins = "{}") const {
    return Runtime::from_file(folder.write(
        "config.json", R"({"plugin_dirs": ["plugins", "absent"], "plugins": )" + plugins + "}"));
  }

  /// "STATUS: REASON" for the plugin that has this name, or this file.
  static std::string fate(const Runtime& runtime, const std::string& key) {
    const json info = json::parse(runtime.info());
    for (const json& plugin : info["plugins"]) {
      if (plugin["name"] == key || plugin["path"].get<std::string>().ends_with("/" + key)) {
        return plugin["status"].get<std::string>() + ": " + plugin["reason"].get<std::string>();
      }
    }
    return "not listed";
  }

  static bool has_op(const Runtime& runtime, const std::string& name) {
    return runtime.ops().find('"' + name + '"') != std::string::npos;
  }

  ScratchFolder folder;
};

#define EXPECT_FATE(runtime, key, start) \
  EXPECT_EQ(fate(runtime, key).substr(0, std::string(start).size()), start)

TEST_F(Loader, LoadsEveryPluginInFoldersRelativeToTheConfig) {
  install("good", "any name.so");
  folder.write("plugins/notes.txt", "not a plugin");
  const Runtime runtime = start();
  EXPECT_FATE(runtime, "good", "loaded");
  EXPECT_FATE(runtime, "notes.txt", "not listed");
  EXPECT_EQ(call("good.identity", {runtime.ones({})})[0].item<int>(), 1);
  EXPECT_FALSE(has_op(Runtime(), "good.identity"));
}

TEST_F(Loader, SkipsBadPluginsAndSaysWhy) {
  for (const std::string name : {"good", "failing", "absent", "future", "foreign", "unresolved"}) {
    install(name, name + ".so");
  }
  install("good", "twin.so");
  folder.write("plugins/text.so", "not a library");
  folder.write("plugins/empty.so", "");
  std::string other_machine = content_of(built("good"));
  other_machine[18] ^= 1;
  folder.write("plugins/machine.so", other_machine);
  fs::create_symlink("nowhere", folder.path() / "plugins/link.so");
  fs::create_directory(folder.path() / "plugins/folder.so");
  ASSERT_EQ(mkfifo((folder.path() / "plugins/pipe.so").c_str(), 0600), 0);

  const Runtime runtime = start();
  EXPECT_FATE(runtime, "good.so", "loaded");
  EXPECT_FATE(runtime, "failing", "rejected: the widget is missing");
  EXPECT_FATE(runtime, "absent", "unavailable: the widget is missing");
  EXPECT_FATE(runtime, "future", "rejected: it is too new: it needs ABI version 1000");
  EXPECT_FATE(runtime, "foreign.so", "rejected: it is not a Tenon plugin");
  EXPECT_NE(fate(runtime, "unresolved.so").find("function_of_a_later_release"), std::string::npos);
  EXPECT_FATE(runtime, "twin.so", "rejected: it is a duplicate");
  EXPECT_FATE(runtime, "text.so", "rejected: it is not a shared object");
  EXPECT_FATE(runtime, "empty.so", "rejected: it is not a shared object");
  EXPECT_FATE(runtime, "machine.so", "rejected: it was built for another kind of processor");
  EXPECT_FATE(runtime, "link.so", "rejected: it is a link to nothing");
  EXPECT_FATE(runtime, "folder.so", "rejected: it is not a regular file");
  EXPECT_FATE(runtime, "pipe.so", "rejected: it is not a regular file");
  EXPECT_FALSE(has_op(runtime, "failing.identity"));
  EXPECT_EQ(sum(runtime.ones({3})).item<int>(), 3);
}

TEST_F(Loader, RejectsAHalfCopiedFileAtAnyLength) {
  const std::string whole = content_of(built("good"));
  const Runtime runtime;
  for (std::size_t length = 64; length < whole.size() - 64; length += 509) {
    std::string part = whole.substr(0, length);
    EXPECT_ERROR(runtime.load_plugin(folder.write("part.so", part)), plugin, "truncated") << length;
    part.resize(whole.size());
    EXPECT_ERROR(runtime.load_plugin(folder.write("part.so", part)), plugin, "incomplete")
        << length;
  }
  runtime.load_plugin(folder.write("part.so", whole));
  EXPECT_TRUE(has_op(runtime, "good.identity"));
}

TEST_F(Loader, LeavesOutADisabledPlugin) {
  install("good", "renamed.so");
  folder.write("plugins/libcrashing.so", "never opened");
  const Runtime runtime = start(R"({"good": {"enabled": false}, "crashing": {"enabled": false}})");
  EXPECT_FATE(runtime, "good", "disabled");
  EXPECT_FATE(runtime, "crashing", "disabled");
  EXPECT_FALSE(has_op(runtime, "good.identity"));
  EXPECT_ERROR(runtime.load_plugin(built("good")), plugin, "disabled");
  EXPECT_ERROR(start(R"({"cpu": {"enabled": false}})").ones({1}), unavailable, "cpu", "enabled");
}

TEST_F(Loader, FailsWithoutARequiredPlugin) {
  install("absent", "absent.so");
  install("good", "good.so");
  EXPECT_ERROR(start(R"({"absent": {"required": true}})"), config, "/plugins/absent",
               "the widget is missing");
  EXPECT_ERROR(start(R"({"other": {"required": true}})"), config,
               (folder.path() / "plugins").native());
  EXPECT_FATE(start(R"({"good": {"required": true}})"), "good", "loaded");
  EXPECT_ERROR(start(R"({"good": {"colour": 1}})"), config, "/plugins/good/colour", "unknown key");
}

TEST_F(Loader, NamesTheFaultOfAPluginThatTakesAShippedOnesPlace) {
  install("cpu", "mine.so");
  EXPECT_ERROR(start().ones({1}), unavailable, "mine.so is rejected: the widget is missing",
               "takes the place of", "libtenon_cpu.so");
  EXPECT_ERROR(start(R"({"cpu": {"required": true}})"), config, "the widget is missing");
}

TEST_F(Loader, LoadsAFileOnRequestOnce) {
  const Runtime runtime({.plugins = {built("good")}});
  runtime.load_plugin(built("good"));
  EXPECT_TRUE(has_op(runtime, "good.identity"));
  EXPECT_ERROR(runtime.load_plugin(built("future")), plugin, "libtest_future.so", "too new");
  EXPECT_ERROR(runtime.load_plugin("/no/such.so"), plugin, "/no/such.so", "No such file");
  EXPECT_ERROR(Runtime({.plugins = {built("absent")}}), unavailable, "the widget is missing");
}

TEST_F(Loader, NeverSearchesTheWorkingDirectory) {
  install("good", "good.so");
  const fs::path before = fs::current_path();
  fs::current_path(folder.path() / "plugins");
  EXPECT_FALSE(has_op(Runtime(), "good.identity"));
  fs::current_path(before);
}

}  // namespace
}  // namespace tenon::test
