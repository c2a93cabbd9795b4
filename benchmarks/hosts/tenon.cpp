// The five-line host whose compile time and start-up are measured.
#include <tenon/tenon.hpp>

int main() {
  const tenon::Runtime runtime;
  const tenon::Tensor x = runtime.ones({3});
  return tenon::sum(x * x + 1).item<float>() == 6 ? 0 : 1;
}
