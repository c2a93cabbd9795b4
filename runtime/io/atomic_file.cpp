// A new file that takes the place of a path all at once, or not at all.
#include "io/atomic_file.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cstdio>
#include <filesystem>
#include <random>

#include "io/errors.hpp"

namespace tenon::io {
namespace {

/// Where writing to `path` would put the bytes: at the end of its links, be there a file or not.
std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int most_links = 40;  // as in the kernel
  for (int links = 0; links < most_links; ++links) {
    std::error_code no_link;
    const auto target = std::filesystem::read_symlink(path, no_link);
    if (no_link) return path;
    path = path.parent_path() / target;
  }
  fail_system("write", ELOOP);
}

/// A rename asks only for the right to write the folder, and would replace even a device.
void require_replaceable(const char* path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) fail_system("write", EISDIR);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::io, "cannot write to a pipe or a device; use a regular file");
  }
  if (::faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) fail_system("write");
}

/// Does what the user and the file system allow. The file starts out private, so a step that is
/// refused exposes nothing.
void copy_permissions(const char* path, const struct stat& status, int file) {
  const bool same_group = ::fchown(file, status.st_uid, status.st_gid) == 0 ||
                          ::fchown(file, static_cast<uid_t>(-1), status.st_gid) == 0;
  const mode_t group_bits = same_group ? S_IRWXG : (status.st_mode & S_IRWXO) << 3;
  ::fchmod(file, status.st_mode & (S_IRWXU | group_bits | S_IRWXO));

  constexpr const char* access_list = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = ::getxattr(path, access_list, list.data(), list.size());
  if (size > 0 && same_group) {
    ::fsetxattr(file, access_list, list.data(), static_cast<std::size_t>(size), 0);
  } else {
    ::fremovexattr(file, access_list);  // one that the folder handed down
  }
}

/// The kernel's own answer to a file past the limit is SIGXFSZ, which would end the host.
void require_within_limit(std::uint64_t size) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    fail(ErrorCode::io, "cannot write: the process may not make files of over {} bytes (ulimit -f)",
         limit.rlim_cur);
  }
}

}  // namespace

std::string hidden_name() {
  std::random_device random;
  return core::text(".tenon-{:08x}{:08x}.tmp", random(), random());
}

// Delegating makes the destructor run if the rest throws.
AtomicFile::AtomicFile(const std::string& path) : AtomicFile() {
  struct stat old{};
  const bool replacing = ::stat(path.c_str(), &old) == 0;
  if (replacing) {
    require_replaceable(path.c_str(), old);
  } else if (errno != ENOENT) {
    fail_system("write");
  }

  const auto target = follow_links(path);
  name_ = target.filename();
  folder_ = Descriptor(::open((target.parent_path() / ".").c_str(), O_PATH | O_CLOEXEC));
  if (!folder_.is_open()) fail_system("open its folder");
  create(replacing ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (replacing) copy_permissions(path.c_str(), old, file_.get());
}

AtomicFile::~AtomicFile() {
  if (!temporary_name_.empty()) ::unlinkat(folder_.get(), temporary_name_.c_str(), 0);
}

void AtomicFile::create(mode_t mode) {
  file_ = Descriptor(::openat(folder_.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  // A file without a name can get one only through /proc.
  if (file_.is_open() && ::access(descriptor_path().c_str(), F_OK) == 0) return;

  std::string name = hidden_name();
  Descriptor named(
      ::openat(folder_.get(), name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  if (!named.is_open()) fail_system("create a file in its folder");
  file_ = std::move(named);
  temporary_name_ = std::move(name);
}

std::string AtomicFile::descriptor_path() const {
  return core::text("/proc/self/fd/{}", file_.get());
}

bool AtomicFile::link_as(const std::string& name) const {
  return ::linkat(AT_FDCWD, descriptor_path().c_str(), folder_.get(), name.c_str(),
                  AT_SYMLINK_FOLLOW) == 0;
}

void AtomicFile::reserve(std::uint64_t size) {
  require_within_limit(size);
  // Any other failure means that the file system cannot reserve, and the writes will tell.
  if (::fallocate(file_.get(), 0, 0, static_cast<off_t>(size)) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    fail_system("write");
  }
}

void AtomicFile::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  constexpr std::size_t batch = std::size_t{8} << 20;
  require_within_limit(offset + bytes.size());
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pwrite(
        file_.get(), bytes.data(), std::min(bytes.size(), batch), static_cast<off_t>(offset)));
    if (count < 0) fail_system("write");
    offset += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));

    // The disk works while the next bytes are made, so the commit has little left to wait for.
    unsent_ += static_cast<std::uint64_t>(count);
    if (unsent_ >= batch) {
      ::sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
      unsent_ = 0;
    }
  }
}

bool AtomicFile::add_name(const std::string& path) {
  if (TEMP_FAILURE_RETRY(::fsync(file_.get())) != 0) fail_system("write");
  return ::linkat(AT_FDCWD, descriptor_path().c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) ==
         0;
}

void AtomicFile::commit() {
  if (TEMP_FAILURE_RETRY(::fsync(file_.get())) != 0) fail_system("write");
  if (temporary_name_.empty()) {
    if (link_as(name_)) return;
    // A link cannot replace a file, so that takes a name for the moment before the rename.
    std::string name = hidden_name();
    if (!link_as(name)) fail_system("create a file in its folder");
    temporary_name_ = std::move(name);
  }
  if (::renameat(folder_.get(), temporary_name_.c_str(), folder_.get(), name_.c_str()) != 0) {
    fail_system("put the file in place");
  }
  temporary_name_.clear();
}

}  // namespace tenon::io
