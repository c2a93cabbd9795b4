// Sequences of tensors, and optional values.
#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

Items as_sequence(std::vector<Tensor> members) { return {Item(std::move(members))}; }

/// The position that an input names, which may be `spare` past the last.
std::int64_t position_in(const Call& c, std::size_t input, std::int64_t otherwise,
                         std::int64_t spare = 0) {
  const auto length = std::ssize(c.sequence(0));
  const std::int64_t position = c.read_integer(input, otherwise);
  if (position < -length || position >= length + spare) {
    fail("the position " + std::to_string(position) + " is outside a sequence of " +
             std::to_string(length),
         ErrorCode::out_of_range);
  }
  return position < 0 ? position + length : position;
}

Items inserted(const Call& c) {
  std::vector<Tensor> members = c.sequence(0);
  members.insert(members.begin() + position_in(c, 2, std::ssize(members), 1), c.unmoved(1));
  return as_sequence(std::move(members));
}

Items erased(const Call& c) {
  std::vector<Tensor> members = c.sequence(0);
  members.erase(members.begin() + position_in(c, 1, -1));
  return as_sequence(std::move(members));
}

Tensor concatenated(const Call& c) {
  std::vector<Tensor> members = c.sequence(0);
  for (Tensor& member : members) member = member.to(c.device());
  return c.flag("new_axis") ? stack(members, c.integer("axis"))
                            : concat(members, c.integer("axis"));
}

Items split_to_sequence(const Call& c) {
  const Tensor& x = c.unmoved(0);
  const std::int64_t axis = c.axis(0);
  if (c.has(1) && c.unmoved(1).ndim() != 0) return as_sequence(split(x, c.read_integers(1), axis));
  const std::int64_t length = c.read_integer(1, 1);
  require(length > 0, "its parts must have a positive length");
  checked_length(x.size(axis) / length);
  if (!c.has(1) && !c.flag("keepdims", true)) return as_sequence(unstack(x, axis));
  Integers sizes;
  for (std::int64_t rest = x.size(axis); rest > 0; rest -= sizes.back())
    sizes.push_back(std::min(rest, length));
  return as_sequence(split(x, sizes, axis));
}

bool has_element(const Call& c) { return c.has(0) || c.item(0).list; }

Items element_of(const Call& c) {
  require(has_element(c), "the optional value is empty");
  return {c.item(0)};
}

}  // namespace

void add_sequences(Table& table) {
  table.add("ConcatFromSequence", concatenated);
  table.add("Optional", [](const Call& c) { return Items{c.item(0)}; });
  table.add("OptionalGetElement", element_of);
  table.add("OptionalHasElement", [](const Call& c) {
    return c.runtime().full({}, has_element(c), DType::bool_, Cpu{});
  });
  table.add("SequenceAt",
            [](const Call& c) { return c.sequence(0)[position_in(c, 1, INT64_MAX)]; });
  table.add("SequenceConstruct", [](const Call& c) { return as_sequence(c.all()); });
  table.add("SequenceEmpty", [](const Call& /*call*/) { return as_sequence({}); });
  table.add("SequenceErase", erased);
  table.add("SequenceInsert", inserted);
  table.add("SequenceLength", [](const Call& c) {
    return c.runtime().full({}, c.sequence(0).size(), DType::int64, Cpu{});
  });
  table.add("SplitToSequence", split_to_sequence);
}

}  // namespace tenon::onnx
