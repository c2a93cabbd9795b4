// Prints the mean seconds that a text encoder's file takes for one text of a length that is new.
#include <chrono>
#include <iostream>
#include <tenon/graph.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const tenon::Runtime runtime;
  const auto model = tenon::Graph::load(runtime, argv[1]);
  const auto run = [&](int length) {
    const tenon::Tensor ones = runtime.ones({1, length}, tenon::DType::int64);
    std::ignore =
        model.run({{"input_ids", ones}, {"attention_mask", ones}, {"token_type_ids", ones}});
  };
  constexpr int shortest = 8;
  constexpr int longest = 128;
  run(longest);
  const auto start = std::chrono::steady_clock::now();
  for (int length = shortest; length < longest; ++length) run(length);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::cout << taken.count() / (longest - shortest) << '\n';
} catch (const tenon::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
