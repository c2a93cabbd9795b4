// A save replaces a file whole or not at all, and leaves nothing else behind.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "fixture.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

using Saving = FileTest;

/// Stands in for a full disk. SIGXFSZ keeps its default action, which ends the process.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    ::getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{bytes, old_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { ::setrlimit(RLIMIT_FSIZE, &old_); }

 private:
  rlimit old_{};
};

/// Runs `body` in a child process, and returns its status from waitpid.
template <class Body>
int in_child(const Body& body) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(body() ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

TEST_F(Saving, NothingChangesUntilTheCommit) {
  const std::string file = put("x.npz", "old");
  {
    FileWriter writer(file, {{"a", DType::int32, {2}}});
    writer.write("a", counting({2}));
  }
  EXPECT_EQ(bytes_of(file), "old");
  EXPECT_EQ(listing(), Names{"x.npz"});
}

TEST_F(Saving, RunningOutOfRoomAtAnyByteKeepsTheOldFile) {
  const Tensor x = counting({5});
  for (const std::string extension : extensions) {
    const std::string file = path("x" + extension);
    save(file, counting({5}, DType::float32));
    const std::string old = bytes_of(file);
    for (rlim_t most = 0; most < old.size(); ++most) {
      const auto save_limited = [&] {
        const FileSizeLimit limit(most);
        save(file, x);
      };
      EXPECT_ERROR(save_limited(), io, file, "ulimit -f");
    }
    EXPECT_EQ(bytes_of(file), old);
  }
  EXPECT_EQ(listing(), (Names{"x.npy", "x.npz", "x.safetensors"}));
}

TEST_F(Saving, AWriterThatFailedCannotCommit) {
  FileWriter writer(path("x.npy"), {{"a", DType::int32, {100}}});
  const auto write_in_room = [&] {
    const FileSizeLimit limit(200);
    writer.write("a", counting({100}));
  };
  EXPECT_ERROR(write_in_room(), io, "\"a\"");
  EXPECT_ERROR(writer.commit(), invalid_argument, "earlier write failed");
  EXPECT_FALSE(fs::exists(path("x.npy")));
}

TEST_F(Saving, AKillKeepsTheOldFileAndLeavesNoOther) {
  const std::string file = put("x.safetensors", "old");
  const Tensor x = counting({2});
  const int status = in_child([&] {
    FileWriter writer(file, {{"a", DType::int32, {2}}});
    writer.write("a", x);
    return std::raise(SIGKILL) == 0;
  });
  EXPECT_TRUE(WIFSIGNALED(status));
  EXPECT_EQ(bytes_of(file), "old");

  const int unnamed = ::open(folder.c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (unnamed < 0) GTEST_SKIP() << "this file system has no files without a name";
  ::close(unnamed);
  EXPECT_EQ(listing(), Names{"x.safetensors"});
}

TEST_F(Saving, AReaderKeepsItsFileWhenThePathIsReplaced) {
  save(path("x.npz"), counting({2}));
  const FileReader reader(path("x.npz"));
  save(path("x.npz"), counting({5}));
  EXPECT_EQ(values(reader.read(runtime, "x")), (Numbers{0, 1}));
}

TEST_F(Saving, AnOldFileKeepsItsPermissionsAndANewOneObeysTheMask) {
  const mode_t mask = ::umask(027);
  save(path("x.npy"), counting({2}));
  EXPECT_EQ(fs::status(path("x.npy")).permissions(), fs::perms{0640});
  fs::permissions(path("x.npy"), fs::perms{0604});
  save(path("x.npy"), counting({2}));
  EXPECT_EQ(fs::status(path("x.npy")).permissions(), fs::perms{0604});
  ::umask(mask);
}

TEST_F(Saving, AWriteProtectedFileIsNotReplaced) {
  const std::string file = put("x.npy", "old");
  fs::permissions(file, fs::perms{0444});
  fs::permissions(folder, fs::perms::all);
  const Tensor x = counting({2});
  const auto refused = [&] {
    constexpr uid_t nobody = 65534;  // because root may write anything
    return (::geteuid() != 0 || ::seteuid(nobody) == 0) &&
           fails([&] { save(file, x); }, ErrorCode::io, {"Permission denied"});
  };
  EXPECT_EQ(in_child(refused), 0);
  EXPECT_EQ(bytes_of(file), "old");
}

TEST_F(Saving, LinksAreFollowedEvenToAFileThatIsNotThereYet) {
  fs::create_directory(path("store"));
  fs::create_symlink("blob", path("store/middle"));
  fs::create_symlink("store/middle", path("x.npy"));
  for (const std::int64_t length : {2, 3}) {
    save(path("x.npy"), counting({length}));
    EXPECT_TRUE(fs::is_symlink(path("x.npy")));
    EXPECT_EQ(load(runtime, path("store/blob")).size(), length);
  }
}

TEST_F(Saving, ARelativePathStaysPutWhenTheWorkingDirectoryChanges) {
  const fs::path before = fs::current_path();
  fs::current_path(folder);
  FileWriter writer("x.npy", {{"a", DType::int32, {2}}});
  fs::current_path(before);
  writer.write("a", counting({2}));
  writer.commit();
  EXPECT_EQ(listing(), Names{"x.npy"});
}

TEST_F(Saving, TheLongestFileNameCanBeReplaced) {
  const std::string file = put(std::string(251, 'x') + ".npy", "old");
  save(file, counting({2}));
  EXPECT_EQ(values(load(runtime, file)), (Numbers{0, 1}));
}

TEST_F(Saving, WhatIsNotARegularFileIsRefused) {
  ASSERT_EQ(::mkfifo(path("pipe.npy").c_str(), 0600), 0);
  fs::create_directory(path("folder.npy"));
  fs::create_symlink("loop.npy", path("loop.npy"));
  for (const auto& [name, cause] : {std::pair{"pipe.npy", "a pipe"},
                                    {"folder.npy", "Is a directory"},
                                    {"loop.npy", "symbolic links"},
                                    {"absent/x.npy", "No such file"}}) {
    const std::string file = path(name);
    const std::string_view words = cause;
    EXPECT_ERROR(save(file, counting({2})), io, file, words);
    EXPECT_ERROR(load(runtime, file), io, file, words);
  }
  EXPECT_TRUE(fs::is_fifo(path("pipe.npy")));
}

}  // namespace
}  // namespace tenon::test
