// Encoded tensors and typed metadata through the C++ API.
#include <fstream>

#include "fixture.hpp"

namespace tenon::test {
namespace {

class Gguf : public FileTest {
 protected:
  template <class... Parts>
  void add(const Parts&... parts) {
    const auto one = [&]<class T>(const T& part) {
      if constexpr (std::is_arithmetic_v<T>) {
        content.append(reinterpret_cast<const char*>(&part), sizeof(part));
      } else {
        add(std::uint64_t{std::string_view(part).size()});
        content += part;
      }
    };
    (one(parts), ...);
  }

  /// Three items of metadata, `weight` as "w", and a float32 "b".
  FileReader open() {
    using Count = std::uint64_t;
    add(3, Count{2}, Count{3}, "layers", 4, 30, "eps", 6, 0.5F, "words", 9, 8, Count{2}, "a", "bc");
    add("w", 2, Count{32}, Count{2}, 8, Count{0}, "b", 1, Count{1}, 0, Count{96});
    content.resize((content.size() + 31) / 32 * 32);
    for (const std::uint8_t byte : weight.bytes.to_vector<std::uint8_t>()) add(byte);
    content.append(96 - 68, '\0');
    add(7.0F);
    std::ofstream(path("m.gguf"), std::ios::binary) << content;
    return FileReader(path("m.gguf"));
  }

  Encoded weight = quantize(counting({2, 32}, DType::float32), "q8_0");
  std::string content = "GGUF";
};

TEST_F(Gguf, MetadataKeepsItsTypes) {
  const FileReader reader = open();
  EXPECT_EQ(reader.format(), FileFormat::gguf);
  EXPECT_EQ(reader.value<std::int64_t>("layers"), 30);
  EXPECT_EQ(reader.value<double>("layers"), 30);
  EXPECT_EQ(reader.value<double>("eps"), 0.5);
  EXPECT_EQ(reader.value<std::vector<std::string>>("words"), Names({"a", "bc"}));
  EXPECT_EQ(reader.value<bool>("absent"), std::nullopt);
  EXPECT_ERROR(reader.value<std::int64_t>("eps"), format, "\"eps\" is not an integer");
  EXPECT_ERROR(reader.value<std::string>("words"), format, "but a list");
}

TEST_F(Gguf, BytesComeOnlyWithTheirEncoding) {
  const FileReader reader = open();
  EXPECT_EQ(reader.encoding("w"), "q8_0");
  EXPECT_EQ(reader.encoding("b"), "");
  for (const bool map : {false, true}) {
    const Encoded own = reader.read_encoded(runtime, "w", {.map = map});
    EXPECT_EQ(own.encoding, "q8_0");
    EXPECT_EQ(own.bytes.is_frozen(), map);
    EXPECT_EQ(values(own.bytes), values(weight.bytes));
    EXPECT_EQ(values(reader.read(runtime, "w", {.map = map})), values(dequantize(weight)));
    EXPECT_EQ(values(reader.read(runtime, "b", {.map = map})), Numbers{7});
  }
  EXPECT_ERROR(reader.read_encoded(runtime, "b"), dtype, "not encoded");
  EXPECT_ERROR(reader.read_encoded(runtime, "w", {.dtype = DType::uint8}), invalid_argument,
               "dtype");
}

}  // namespace
}  // namespace tenon::test
