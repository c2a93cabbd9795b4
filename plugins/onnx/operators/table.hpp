// The table of operators. Each family's file fills its part.
#pragma once

#include <unordered_map>

#include "operators/call.hpp"

namespace tenon::onnx {

/// Some of a node's first 64 inputs.
class Positions {
 public:
  Positions() = default;
  constexpr Positions(std::initializer_list<int> positions) {
    for (const int position : positions) bits_ |= std::uint64_t{1} << position;
  }
  [[nodiscard]] constexpr bool contains(std::size_t position) const {
    return position < 64 && ((bits_ >> position) & 1) != 0;
  }

 private:
  std::uint64_t bits_ = 0;
};

struct Operator {
  using Function = std::function<Items(const Call&)>;

  /// What takes an input's place. It is a node of its own, so for a weight it is computed once.
  struct Preparation {
    std::size_t input;
    /// The others that it reads.
    Positions others;
    Function function;
  };

  Function run{};
  /// The floating inputs that training leaves alone.
  Positions settings{};
  /// The attribute that names a type of elements.
  Text type_attribute{};
  /// Whether it takes integers of less than a byte.
  bool takes_packed = false;
  /// Whether a constant matrix as its second input may come in panels.
  bool takes_panels = false;
  bool never_folded = false;
  std::vector<Preparation> preparations{};
  // What Tenon lacks of it. A node that uses any is refused.
  Positions lacking_inputs{};
  std::vector<Text> lacking_flags{};
  std::size_t most_outputs = SIZE_MAX;
};

using OneOutput = Tensor (*)(const Call&);
using Outputs = Items (*)(const Call&);

Operator::Function function_of(OneOutput function);

class Table {
 public:
  /// The name of one outside the default domain starts with its domain and a dot.
  void add(Text name, Outputs function, Operator traits = {});
  void add(Text name, OneOutput function, Operator traits = {});
  /// For one that is an op of Tenon's, with the same inputs and no attribute.
  void add(Text name, const char* op);

  /// Null if there is none.
  [[nodiscard]] const Operator* find(Text name) const;

 private:
  std::unordered_map<Text, Operator> operators_;
};

Table all_operators();

void add_activations(Table& table);
void add_attention(Table& table);
void add_block_weights(Table& table);
void add_control(Table& table);
void add_convolution(Table& table);
void add_creation(Table& table);
void add_elementwise(Table& table);
void add_images(Table& table);
void add_indexing(Table& table);
void add_losses(Table& table);
void add_microsoft(Table& table);
void add_normalization(Table& table);
void add_pooling(Table& table);
void add_products(Table& table);
void add_quantization(Table& table);
void add_recurrent(Table& table);
void add_reductions(Table& table);
void add_sequences(Table& table);
void add_shapes(Table& table);
void add_signals(Table& table);

}  // namespace tenon::onnx
