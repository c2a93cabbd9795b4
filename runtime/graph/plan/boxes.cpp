// Boxes: blocks of a tensor's indices, of which a plan can put a tensor together.
#include "graph/plan/boxes.hpp"

#include <set>

namespace tenon::graph {

using namespace core;

Box Box::whole(Extents shape) {
  Box box{shape, shape};
  std::ranges::fill(box.starts, 0);
  return box;
}

std::optional<Box> Box::within(const Box& other) const {
  Box shared = *this;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    shared.starts[axis] = std::max(starts[axis], other.starts[axis]);
    shared.sizes[axis] =
        std::min(starts[axis] + sizes[axis], other.starts[axis] + other.sizes[axis]) -
        shared.starts[axis];
    if (shared.sizes[axis] <= 0) return {};
  }
  return shared;
}

Box Box::from(const Box& other) const {
  Box moved = *this;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) moved.starts[axis] -= other.starts[axis];
  return moved;
}

Tensor part_of(const Tensor& tensor, const Box& box) {
  const TensorState& own = state(tensor);
  Shape shape = tensor.shape();
  const std::size_t missing = box.sizes.size() - shape.size();
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    shape[axis] = box.sizes[missing + axis];
    offset += box.starts[missing + axis] * own.strides[axis];
  }
  return view(own, own.type(), extents(shape), own.strides,
              offset * static_cast<std::int64_t>(size_of(own.type())));
}

std::optional<Box> box_of(const TenonTensor& whole, const TenonTensor& view) {
  if (view.rank != whole.rank || view.dtype != whole.dtype || view.count == 0) return {};
  Box box = Box::whole(shape_of(view));
  std::int64_t rest =
      (static_cast<const std::byte*>(view.data) - static_cast<const std::byte*>(whole.data)) /
      static_cast<std::int64_t>(size_of(DType{whole.dtype}));
  for (int axis = whole.rank - 1; axis >= 0; rest /= whole.shape[axis--]) {
    box.starts[axis] = rest % whole.shape[axis];
    if (box.starts[axis] + view.shape[axis] > whole.shape[axis] ||
        (view.shape[axis] != 1 && view.strides[axis] != whole.strides[axis])) {
      return {};
    }
  }
  return box;
}

std::vector<Box> cells_of(Extents shape, std::span<const Box> boxes, std::int64_t most) {
  std::vector<Box> cells{Box::whole(shape)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::set<std::int64_t> stops{shape[axis]};
    for (const Box& box : boxes) stops.insert(box.starts[axis]);
    stops.erase(0);
    if (std::ssize(cells) * std::ssize(stops) > most) return {};
    for (Box cell : std::exchange(cells, {})) {
      for (const std::int64_t stop : stops) {
        cell.sizes[axis] = stop - cell.starts[axis];
        cells.push_back(cell);
        cell.starts[axis] = stop;
      }
    }
  }
  return cells;
}

}  // namespace tenon::graph
