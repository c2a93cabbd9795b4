// Keeps a library that is being loaded from starting threads, from hanging and from misleading
// OpenMP.
#include "library/loading.hpp"

#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "library/capacity.hpp"
#include "library/fortran.hpp"

namespace tenon::lapack {
namespace {

constexpr const char* usual_library = "libopenblas.so.0";

/// Gives this thread its processors back at the end.
class KeepAffinity {
 public:
  KeepAffinity() : is_known_(sched_getaffinity(0, sizeof(found_), found_.data()) == 0) {}
  KeepAffinity(const KeepAffinity&) = delete;
  KeepAffinity& operator=(const KeepAffinity&) = delete;
  ~KeepAffinity() {
    if (is_known_) sched_setaffinity(0, sizeof(found_), found_.data());
  }

  void keep_to_one_processor() const {
    const int current = sched_getcpu();
    if (current < 0 || !is_known_) return;
    Mask one{};
    CPU_SET_S(current, sizeof(one), one.data());
    sched_setaffinity(0, sizeof(one), one.data());
  }

 private:
  /// Linux has at most 8192.
  using Mask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

  Mask found_{};
  bool is_known_;
};

/// The file that the loader finds for `name` in LD_LIBRARY_PATH or in its cache, if any.
std::filesystem::path file_for(const std::string& name) {
  if (name.starts_with('/')) return {name};
  const char* const listed = std::getenv("LD_LIBRARY_PATH");  // NOLINT(concurrency-mt-unsafe)
  std::istringstream folders(listed != nullptr ? listed : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access(folder.append("/").append(name).c_str(), R_OK) == 0) return {folder};
  }
  std::ifstream cache("/etc/ld.so.cache", std::ios::binary);
  for (std::string text; std::getline(cache, text, '\0');) {
    if (text.starts_with('/') && text.ends_with("/" + name)) return {text};
  }
  return {};
}

/// From the names of its symbols, which lie near the start of the file.
bool is_openblas_on_openmp(const std::filesystem::path& path) {
  std::string head(std::size_t{2} << 20, '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  const auto has = [&](const char* symbol) { return head.find(symbol) != std::string::npos; };
  return has("blas_memory_alloc") && (has("GOMP_parallel") || has("__kmpc_fork_call"));
}

/// OpenBLAS on OpenMP maps a buffer for each of its threads as it is loaded, and tries for ever.
void check_address_space(const std::string& name) {
  long threads = sysconf(_SC_NPROCESSORS_CONF);
  const char* const setting = std::getenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  const long wanted = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
  if (wanted > 0) threads = std::min(threads, wanted);
  if (Capacity::can_load_with(threads)) return;
  const bool has_one = Capacity::can_load_with(1);
  if (has_one && !is_openblas_on_openmp(file_for(name))) return;
  throw Error(
      ErrorCode::out_of_memory,
      std::string("the system refused the 128 MiB of address space that OpenBLAS works in") +
          (has_one ? ", for each of OpenMP's threads; lower OMP_NUM_THREADS" : ""));
}

/// OpenBLAS starts a thread for each processor that its loader may use, lets them spin, and raises
/// SIGINT if one fails to start.
support::Library open_on_one_processor(const support::LibraryOption& option) {
  const KeepAffinity affinity;
  affinity.keep_to_one_processor();
  return option.open({usual_library},
                     "install OpenBLAS (libopenblas0-pthread on Debian and Ubuntu), or name "
                     "another LAPACK in the config's " +
                         option.pointer(),
                     {"dgemm_", "sgemm_", "dgetrf_", "ilaver_"});
}

/// The names do not tell the width of the integers, but a subroutine that only writes some does.
support::Library with_32_bit_integers(const support::Library& file) {
  alignas(std::int64_t) Int version[3][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
  file.find<void(Int*, Int*, Int*)>("ilaver_")(version[0], version[1], version[2]);
  if (version[0][1] != -1) {
    throw Error(ErrorCode::unavailable,
                file.path().native() + " takes 64-bit integers; use its 32-bit (LP64) build");
  }
  return file;
}

}  // namespace

support::Library load_library(const support::LibraryOption& option) {
  const std::string name = option.name_or(usual_library);
  if (!support::is_loaded(name)) check_address_space(name);
  // GNU's OpenMP counts the processors as it is loaded, once for the whole process. If it comes in
  // with the library, it has seen only one, so both are loaded again, and it first.
  constexpr const char* openmp = "libgomp.so.1";
  const bool had_openmp = support::is_loaded(openmp);
  support::Library file = open_on_one_processor(option);
  if (!had_openmp && support::is_loaded(openmp)) {
    support::Library misled({openmp}, "");
    const std::filesystem::path path = misled.path();
    misled.close();
    file.close();
    {
      // Under OMP_PROC_BIND, it binds the thread that loads it.
      const KeepAffinity affinity;
      std::ignore = support::Library({path}, "");
    }
    file = open_on_one_processor(option);
  }
  return with_32_bit_integers(file);
}

}  // namespace tenon::lapack
