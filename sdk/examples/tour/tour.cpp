// A tour of Tenon from a host's side: its own arrays, arithmetic, a gradient and a model file.
#include <cstdint>
#include <iostream>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

using tenon::DType;
using tenon::Tensor;

namespace {

void tour(const tenon::Runtime& runtime) {
  std::cout << "Computing on " << runtime.default_device() << ".\n\n";

  // The host's image, 2 x 2 pixels of red, green and blue, becomes a tensor without a copy.
  const std::vector<std::uint8_t> pixels = {255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 51, 0};
  const Tensor image = runtime.wrap(pixels.data(), {2, 2, 3});

  // One copy brings the channels to the front, converts them and moves them to the device.
  const Tensor planes = runtime.empty({3, 2, 2}, DType::float32);
  tenon::copy(planes, tenon::permute_dims(image, {2, 0, 1}));
  std::cout << "The colour planes:\n" << planes << "\n\n";

  const Tensor means = tenon::sum(planes / 255, {1, 2}) / 4;
  std::cout << "The mean of each:\n" << means << "\n\n";

  // How should each channel's gain change to bring its mean to a neutral grey?
  const Tensor gains = runtime.ones({3});
  gains.set_requires_grad(true);
  const Tensor error = gains * means - 0.5;
  const Tensor loss = tenon::sum(error * error);
  loss.backward();
  std::cout << "The distance from grey is " << loss.item<float>()
            << ", and its gradient by the gains:\n"
            << gains.grad() << '\n';

#ifdef TOUR_MODEL
  // An ONNX file runs in two lines. The build has written this one.
  const auto model = tenon::Graph::load(runtime, TOUR_MODEL);
  const Tensor rows = tenon::matrix_transpose(tenon::reshape(planes / 255, {3, 4}));
  const Tensor likeness = model.run({{"pixels", rows}}).at("likeness");
  std::cout << "\nHow like red, green, blue and yellow colours.onnx finds each pixel:\n"
            << tenon::round(likeness * 100) << '\n';
#endif
}

}  // namespace

int main(int argc, char** argv) try {
  // The config chooses plugins, devices and dtypes, so none of them is compiled into the host.
  if (argc == 1) {
    tour(tenon::Runtime::from_json(R"({"devices": ["gpu", "cpu"], "fallback": "allow"})"));
  } else if (argc == 3 && argv[1] == std::string("--config")) {
    tour(tenon::Runtime::from_file(argv[2]));
  } else {
    std::cerr << "usage: tour [--config FILE]\n";
    return 2;
  }
} catch (const tenon::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
