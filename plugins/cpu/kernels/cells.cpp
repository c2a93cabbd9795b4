// The gates of LSTM and GRU.
#include <cstddef>

#include "kernels/layer_loops.hpp"
#include "kernels/math/parts.hpp"

#define HWY_TARGET_INCLUDE "kernels/cells.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "kernels/math/exp.hpp"
#include "kernels/row_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void lstm_cell(const CellStep& step) {
  const auto gate = [step](auto d, std::size_t k, std::size_t i) {
    return LoadU(d, step.own + k * step.size + i) + LoadU(d, step.recurrent + k * step.size + i);
  };
  fill_row(step.cell, step.size, [=](auto d, std::size_t i) {
    return MulAdd(Logistic()(d, gate(d, 1, i)), LoadU(d, step.cell + i),
                  Logistic()(d, gate(d, 0, i)) * Tanh()(d, gate(d, 2, i)));
  });
  fill_row(step.hidden, step.size, [=](auto d, std::size_t i) {
    return Logistic()(d, gate(d, 3, i)) * Tanh()(d, LoadU(d, step.cell + i));
  });
}

HWY_FLATTEN void gru_cell(const CellStep& step) {
  fill_row(step.hidden, step.size, [step](auto d, std::size_t i) {
    const float* const own = step.own + i;
    const float* const recurrent = step.recurrent + i;
    const std::size_t size = step.size;
    const auto reset = Logistic()(d, LoadU(d, own) + LoadU(d, recurrent));
    const auto update = Logistic()(d, LoadU(d, own + size) + LoadU(d, recurrent + size));
    const auto candidate =
        Tanh()(d, MulAdd(reset, LoadU(d, recurrent + 2 * size), LoadU(d, own + 2 * size)));
    return MulAdd(update, LoadU(d, step.hidden + i) - candidate, candidate);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

CellFunction cell_function(Target target, bool is_lstm) {
  return is_lstm ? TENON_FOR_TARGET(target, lstm_cell) : TENON_FOR_TARGET(target, gru_cell);
}

}  // namespace tenon::cpu
#endif
