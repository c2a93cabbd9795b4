// A conversion in loading or saving never turns a value into another without being asked to.
#include <cmath>
#include <tenon/cast.hpp>

#include "fixture.hpp"
#include "support/mock_backend.hpp"

namespace tenon::test {
namespace {

using Ranges = FileTest;

/// The edges of every dtype's range, and their neighbours.
std::vector<long double> edge_values() {
  std::vector<long double> edges{0, NAN, INFINITY, 65504, 65519, 65520, 1e300L};
  for (const int bits : {0, 7, 8, 15, 16, 31, 32, 63, 64}) {
    for (const long double step : {-1024.0L, -1.0L, -0.5L, 0.0L, 0.5L, 1.0L, 2048.0L}) {
      edges.push_back(std::ldexp(1.0L, bits) + step);
    }
  }
  for (const int bits : {8, 9, 10, 24, 25, 26})
    edges.push_back(0x1p128L - std::ldexp(1, 128 - bits));
  for (std::size_t i = edges.size(); i-- > 0;) edges.push_back(-edges[i]);
  return edges;
}

/// By what the cast gives: an infinity from a finite value, or another integer.
template <class To, class From>
bool cast_overflows(From value) {
  const auto exact = static_cast<long double>(value);
  const auto result = static_cast<long double>(cast<To>(value));
  if (std::is_integral_v<To>) return result != std::trunc(exact);
  return std::isfinite(exact) && !std::isfinite(result);
}

TEST_F(Ranges, ExactlyTheValuesThatACastRuinsAreRefused) {
  constexpr TenonDTypeSet real = (dtypes::integer | dtypes::floating).bits();
  for_each_type<real>([&]<class From>() {
    std::vector<From> numbers;
    std::vector<NamedTensor> tensors;
    for (const long double edge : edge_values()) {
      if constexpr (std::is_integral_v<From>) {
        using Limits = std::numeric_limits<From>;
        if (!(edge >= Limits::min() && edge <= Limits::max())) continue;
      }
      // In a whole block, which is screened by vector code, and after it.
      for (const std::size_t place : {77, 299}) {
        std::vector<From> row(300, From{0});
        row[place] = numbers.emplace_back(static_cast<From>(edge));
        tensors.push_back({std::to_string(tensors.size()), runtime.asarray(row)});
      }
    }
    save_all(path("x.safetensors"), tensors);
    const FileReader reader(path("x.safetensors"));
    for_each_type<real>([&]<class To>() {
      for (std::size_t i = 0; i < numbers.size(); ++i) {
        const auto read = [&] { return reader.read(runtime, tensors[i].name, {dtype_of<To>}); };
        EXPECT_EQ(static_cast<bool>(fails(read, ErrorCode::out_of_range, {})),
                  cast_overflows<To>(numbers[i]))
            << dtype_of<From> << ' ' << static_cast<long double>(numbers[i]) << ' ' << dtype_of<To>;
      }
    });
  });
}

TEST_F(Ranges, LoadingNamesTheTensorAndTheValueUnlessItIsAllowed) {
  const Tensor x = runtime.zeros({3'000'000});
  copy(x[-1], 70000);
  save(path("w.npy"), x);
  EXPECT_ERROR(load(runtime, path("w.npy"), {.dtype = DType::float16}), out_of_range,
               "tensor \"w\": 70000 is out of range for float16", "allow_overflow");
  const LoadOptions allowed{.dtype = DType::float16, .allow_overflow = true};
  EXPECT_EQ(load(runtime, path("w.npy"), allowed)[-1].item<float>(), INFINITY);
  EXPECT_TRUE(load(runtime, path("w.npy"), {.dtype = DType::bool_})[-1].item<bool>());
}

TEST_F(Ranges, AWriterChecksAnyLayoutAndDeviceAndKeepsTheOldFile) {
  add_mock_backend(runtime);
  const std::string file = put("x.npy", "old");
  const Tensor x = counting({2, 2}, DType::int64) * 100;
  for (const Tensor& source : {x, transposed(x), x.to("mock")}) {
    FileWriter writer(file, {{"a", DType::uint8, {2, 2}}});
    EXPECT_ERROR(writer.write("a", source), out_of_range, "\"a\": 300 is out of range for uint8");
    EXPECT_ERROR(writer.commit(), invalid_argument, "failed");
    EXPECT_EQ(bytes_of(file), "old");
  }
  FileWriter writer(file, {{"a", DType::uint8, {2, 2}}}, {.allow_overflow = true});
  writer.write("a", x);
  writer.commit();
  EXPECT_EQ(values(load(runtime, file)), (Numbers{0, 100, 200, 44}));
}

TEST_F(Ranges, OnlyThePartsOfAComplexNumberThatAreKeptCount) {
  save(path("z.npy"), runtime.full({300}, std::complex(1.0, -1e300), DType::complex128));
  EXPECT_ERROR(load(runtime, path("z.npy"), {DType::complex64}), out_of_range, "-1e+300");
  EXPECT_EQ(values(load(runtime, path("z.npy"), {DType::int8})), Numbers(300, 1));
}

}  // namespace
}  // namespace tenon::test
