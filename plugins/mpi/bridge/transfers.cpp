// MPI only moves bytes here. Reductions gather their terms, and fold them in the order of the
// ranks.
#include "transfers.hpp"

#include <algorithm>
#include <bit>

#include "fold.hpp"
#include "status.hpp"

namespace tenon::mpi {
namespace {

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t mebibyte = 1024 * kibibyte;
constexpr std::size_t widest_element = 16;

/// Up to so many bytes from all ranks together, one exchange of everything beats two of parts.
constexpr std::size_t small_reduction = 8 * kibibyte;

/// A whole number of any elements: at most `each`, and for all ranks together at most `total`.
std::size_t piece_size(std::size_t each, std::size_t total, std::size_t ranks) {
  return std::clamp(std::bit_floor(total / ranks), widest_element, each);
}

/// Calls `body(offset, bytes)` on consecutive pieces of `total` bytes.
template <class Body>
void for_each_piece(std::size_t total, std::size_t piece, const Body& body) {
  for (std::size_t offset = 0; offset < total; offset += piece) {
    body(offset, static_cast<int>(std::min(piece, total - offset)));
  }
}

/// Describes so many bytes for each rank, in a buffer where the ranks' parts are `stride` apart.
class Parts {
 public:
  Parts(int bytes, std::size_t stride) : count_(bytes) {
    if (static_cast<std::size_t>(bytes) == stride) return;
    MPI_Datatype run = MPI_DATATYPE_NULL;
    check_status(MPI_Type_contiguous(bytes, MPI_BYTE, &run));
    const int status = MPI_Type_create_resized(run, 0, static_cast<MPI_Aint>(stride), &type_);
    MPI_Type_free(&run);
    check_status(status);
    check_status(MPI_Type_commit(&type_));
    count_ = 1;
  }
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() {
    if (type_ != MPI_BYTE) MPI_Type_free(&type_);
  }

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] MPI_Datatype type() const { return type_; }

 private:
  int count_;
  MPI_Datatype type_ = MPI_BYTE;
};

}  // namespace

// A reduction's terms stay in the cache between their arrival and their fold.
Transfers::Transfers(MPI_Comm ranks, const Membership& place)
    : ranks_(ranks),
      rank_(place.rank),
      size_(place.size),
      reduced_piece_(piece_size(256 * kibibyte, 32 * mebibyte, size_)),
      moved_piece_(piece_size(4 * mebibyte, 1024 * mebibyte, size_)),
      terms_(std::make_unique_for_overwrite<std::byte[]>(size_ * reduced_piece_)) {}

void Transfers::run(const Request& request, Input input, Output output) {
  switch (request.collective) {
    case Collective::barrier: return;  // The agreement was one.
    case Collective::all_reduce: return all_reduce(request, input, output);
    case Collective::broadcast: return broadcast(static_cast<int>(request.root), input, output);
    case Collective::all_gather: return all_gather(input, output);
    case Collective::reduce_scatter: return reduce_scatter(request, input, output);
    case Collective::all_to_all: return all_to_all(input, output);
  }
}

void Transfers::all_reduce(const Request& request, Input input, Output output) {
  // Each rank folds one piece of a stretch, and hands it round.
  const std::size_t width = size_of(request.dtype);
  while (input.size() > small_reduction / size_ && input.size() >= size_ * width) {
    const std::size_t piece = std::min(reduced_piece_, input.size() / size_ / width * width);
    const auto bytes = static_cast<int>(piece);
    check_status(
        MPI_Alltoall(input.data(), bytes, MPI_BYTE, terms_.get(), bytes, MPI_BYTE, ranks_));
    fold(request, terms_.get(), size_, piece, &output[rank_ * piece]);
    check_status(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, output.data(), bytes, MPI_BYTE, ranks_));
    input = input.subspan(size_ * piece);
    output = output.subspan(size_ * piece);
  }
  // Each folds all of the rest, in the same order and so to the same bits.
  for_each_piece(input.size(), reduced_piece_, [&](std::size_t at, int bytes) {
    check_status(MPI_Allgather(&input[at], bytes, MPI_BYTE, terms_.get(), bytes, MPI_BYTE, ranks_));
    fold(request, terms_.get(), size_, bytes, &output[at]);
  });
}

void Transfers::reduce_scatter(const Request& request, Input input, Output output) {
  for_each_piece(output.size(), reduced_piece_, [&](std::size_t at, int bytes) {
    const Parts parts(bytes, output.size());
    check_status(MPI_Alltoall(&input[at], parts.count(), parts.type(), terms_.get(), bytes,
                              MPI_BYTE, ranks_));
    fold(request, terms_.get(), size_, bytes, &output[at]);
  });
}

void Transfers::broadcast(int root, Input input, Output output) {
  for_each_piece(output.size(), moved_piece_, [&](std::size_t at, int bytes) {
    if (!input.empty()) std::copy_n(&input[at], bytes, &output[at]);
    check_status(MPI_Bcast(&output[at], bytes, MPI_BYTE, root, ranks_));
  });
}

void Transfers::all_gather(Input input, Output output) {
  for_each_piece(input.size(), moved_piece_, [&](std::size_t at, int bytes) {
    const Parts parts(bytes, input.size());
    check_status(MPI_Allgather(&input[at], bytes, MPI_BYTE, &output[at], parts.count(),
                               parts.type(), ranks_));
  });
}

void Transfers::all_to_all(Input input, Output output) {
  const std::size_t stride = input.size() / size_;
  for_each_piece(stride, moved_piece_, [&](std::size_t at, int bytes) {
    const Parts parts(bytes, stride);
    check_status(MPI_Alltoall(&input[at], parts.count(), parts.type(), &output[at], parts.count(),
                              parts.type(), ranks_));
  });
}

}  // namespace tenon::mpi
