// Data-parallel training: each rank takes a part of the batch, and all make the same update.
#include "team.hpp"

#include <nlohmann/json.hpp>
#include <tenon/mpi.hpp>

namespace mpi = tenon::mpi;

namespace train {

Team::Team(const tenon::Runtime& runtime) {
  // The runtime has a share of the machine only if the config has "share_node".
  if (nlohmann::json::parse(runtime.info())["share"].is_null()) return;
  rank_ = mpi::rank(runtime);
  size_ = mpi::size(runtime);
}

Tensor Team::part_of(const Tensor& batch) const {
  const std::int64_t count = batch.size(0);
  return batch[tenon::Slice{count * rank_ / size_, count * (rank_ + 1) / size_}];
}

Tensor Team::sum(const Tensor& x) const { return size_ == 1 ? x : mpi::all_reduce(x); }

Tensor Team::follow(const Tensor& x) const { return size_ == 1 ? x : mpi::broadcast(x.detach()); }

void Team::follow(const nn::Stateful& part) const {
  if (size_ == 1) return;
  auto state = part.state();
  for (auto& [name, x] : state) x = follow(x);
  part.set_state(state);
}

Tensor Team::step(const Network& network, nn::Optimizer& optimizer, const Tensor& images,
                  const Tensor& labels, std::int64_t count) const {
  if (size_ == 1) return train_step(network, optimizer, images, labels);
  optimizer.zero_grad();
  // The parts may differ in size, so a mean of their means would not do.
  const Tensor loss = cross_entropy(network(images), labels, {.reduction = "sum"}) / count;
  loss.backward();

  // The loss and all gradients travel in one buffer.
  auto gradients = network.gradients();
  std::vector<Tensor> pieces{loss.detach()};
  for (const auto& [name, x] : gradients) pieces.push_back(x);
  const Tensor totals = sum(concat(pieces, std::nullopt));
  std::int64_t next = 1;
  for (auto& [name, x] : gradients) {
    x = reshape(totals[tenon::Slice{next, next + x.size()}], x.shape());
    next += x.size();
  }
  network.set_gradients(gradients);
  optimizer.step();
  return totals[0];
}

}  // namespace train
