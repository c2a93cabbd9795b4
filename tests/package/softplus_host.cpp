// A host that knows acme.softplus by name alone. It prints the op's value and its slope at 1.
#include <iostream>
#include <tenon/tenon.hpp>

int main() try {
  const tenon::Tensor x = tenon::Runtime().ones({});
  x.set_requires_grad(true);
  const tenon::Tensor y = tenon::call("acme.softplus", {x}, {{"beta", 2.0}})[0];
  y.backward();
  std::cout << y.item<double>() << ' ' << x.grad().item<double>() << '\n';
} catch (const tenon::Error& error) {
  std::cout << error.what() << '\n';
}
