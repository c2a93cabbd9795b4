// The same host on libtorch, with the header that its documentation gives.
#include <torch/torch.h>

int main() {
  const torch::Tensor x = torch::ones({3});
  return torch::sum(x * x + 1).item<float>() == 6 ? 0 : 1;
}
