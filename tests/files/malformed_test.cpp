// Odd files load, and broken ones get an error that names the file and the cause.
#include <random>

#include "fixture.hpp"

namespace tenon::test {
namespace {

using namespace std::string_literals;

std::string little_endian(std::uint64_t number, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

std::string npy(const std::string& header, const std::string& data = "", char version = 1) {
  return "\x93NUMPY"s + version + '\0' + little_endian(header.size(), version == 1 ? 2 : 4) +
         header + data;
}

std::string array(const std::string& descr, const std::string& shape,
                  const std::string& data = "") {
  return npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", data);
}

std::string safetensors(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

/// A member of a safetensors header.
std::string member(const std::string& name, const std::string& shape, const std::string& offsets,
                   const std::string& dtype = R"("U8")") {
  return '"' + name + R"(":{"dtype":)" + dtype + R"(,"shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

struct Refusal {
  std::string bytes;
  const char* cause;
  ErrorCode code = ErrorCode::format;
};

class Reading : public FileTest {
 protected:
  void expect_refused(const std::vector<Refusal>& refusals) const {
    for (const Refusal& refusal : refusals) {
      const std::string file = put("bad", refusal.bytes);
      EXPECT_TRUE(fails([&] { load_all(runtime, file); }, refusal.code, {file, refusal.cause}))
          << "expected: " << refusal.cause;
    }
  }

  /// One good file of each kind.
  [[nodiscard]] Names samples() const {
    const std::vector<NamedTensor> tensors{{"a", counting({2, 3})},
                                           {"b", counting({}, DType::int8)}};
    save(path("x.npy"), tensors[0].tensor);
    save_all(path("x.npz"), tensors);
    save_all(path("deflated.npz"), tensors, {.compress = true});
    save_all(path("x.safetensors"), tensors, {.metadata = {{"key", "value"}}});
    return {bytes_of(path("x.npy")), bytes_of(path("x.npz")), bytes_of(path("deflated.npz")),
            bytes_of(path("x.safetensors"))};
  }
};

TEST_F(Reading, NpyHeadersOfOtherWritersLoad) {
  for (const std::string& bytes : {
           npy(R"({"shape":(2,),"descr":"u1","fortran_order":False})", "\1\2"),
           npy("{u'fortran_order': True,\r\n 'shape': (2L,), 'descr': u'|i1', }\n", "\1\2", 2),
           npy(" { 'descr' : '>i2' , 'shape' : ( 1 , 2 ) , 'fortran_order' : False }", "\0\1\0\2"s,
               3),
       }) {
    for (const bool map : {false, true}) {
      EXPECT_EQ(values(load(runtime, put("x", bytes), {.map = map})), (Numbers{1, 2})) << bytes;
    }
  }
}

TEST_F(Reading, FortranOrderIsReadOrMappedInLogicalOrder) {
  const std::string file =
      put("x", npy("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}", "\0\3\1\4\2\5"s));
  for (const bool map : {false, true}) {
    const Tensor x = load(runtime, file, {.map = map});
    EXPECT_EQ(x.shape(), (Shape{2, 3}));
    EXPECT_EQ(values(x), (Numbers{0, 1, 2, 3, 4, 5}));
    EXPECT_EQ(x.is_read_only(), map);
  }
}

TEST_F(Reading, UnalignedSafetensorsWithUnknownFieldsLoad) {
  const std::string header = R"({"__metadata__":null,"b":{"more":{"shape":[-1,"x"]},"shape":[1],)"
                             R"("data_offsets":[1,3],"dtype":"I16"},)" +
                             member("a", "[]", "[0,1]") + "," + member("none", "[0,4]", "[0,0]") +
                             "}";
  for (const char* padding : {"", " "}) {
    const FileContents loaded =
        load_all(runtime, put("x", safetensors(padding + header, "\7\1\1")), {.map = true});
    EXPECT_EQ(values(loaded.tensors.at("a")), Numbers{7});
    EXPECT_EQ(values(loaded.tensors.at("b")), Numbers{257});
    EXPECT_EQ(loaded.tensors.at("none").shape(), (Shape{0, 4}));
  }
}

TEST_F(Reading, OnlyReadingATensorWithoutADTypeFails) {
  const std::string header = "{" + member("w", "[2]", "[0,2]", R"("F8_E8M0")") + "," +
                             member("scale", "[]", "[2,3]") + "}";
  const std::string file = put("x", safetensors(header, "\1\2\3"));
  const FileReader reader(file);
  EXPECT_EQ(reader.entries().size(), 1U);
  EXPECT_EQ(reader.unreadable().at(0).name, "w");
  EXPECT_EQ(reader.paths(), Names{file});
  EXPECT_ERROR(reader.read(runtime, "w"), dtype, "\"w\": " + reader.unreadable()[0].reason);
  const auto [tensors, metadata] = load_all(runtime, file);
  EXPECT_EQ(values(tensors.at("scale")), Numbers{3});
  EXPECT_ERROR(tensors.at("w"), dtype, "\"w\"", "no dtype for \"F8_E8M0\"");
  EXPECT_ERROR(load(runtime, file), invalid_argument, "expected one tensor", "(unreadable)");
}

TEST_F(Reading, OtherFilesAreRefused) {
  expect_refused({{"", "empty"},
                  {"1,2,3\n", "not a .npy, .npz, safetensors or GGUF file"},
                  {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"}});
}

TEST_F(Reading, BrokenNpyFilesAreRefused) {
  expect_refused({
      {npy("{}", "", 4), "version 4.0"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, "limit of 65535"},
      {npy("[]"), "expected \"{\""},
      {npy("{'descr': '<f4', 'shape': ()}"), "lacks the key \"fortran_order\""},
      {npy("{'shape': (), 'shape': ()}"), "repeated key \"shape\""},
      {npy("{'fortran_order': 0}"), "True or False"},
      {npy("{'descr"), "text in quotes"},
      {array("'<f4'", "()} {"), "expected its end"},
      {array("'<f4'", "(2,)", "1234"), "cut short"},
      {array("'<f4'", "(1099511627776,)"), "takes 4398046511104 bytes"},
      {array("'|u1'", "(1,)", "12"), "several arrays"},
      {array("'<f4'", "(2.5,)"), "malformed"},
      {array("'<f4'", "(99999999999999999999,)"), "below 2^63"},
      {array("'<f4'", repeated("(", 30'000)), "malformed"},
      {array("'<f4'", "(-1,)"), "(-1,)", ErrorCode::shape},
      {array("'<f4'", "(0, 4294967296, 4294967296)"), "no float32 tensor", ErrorCode::shape},
      {array("'<f4'", "(" + repeated("1,", 33) + ")"), "32 axes", ErrorCode::shape},
      {array("''", "()"), "unknown dtype"},
      {array("'|O'", "()"), "object arrays", ErrorCode::dtype},
      {array("'<V2'", "()"), ".safetensors", ErrorCode::dtype},
      {array("'<U3'", "()"), "strings", ErrorCode::dtype},
      {array("'<f16'", "()"), "float64", ErrorCode::dtype},
      {array(repeated("[", 30'000), "()"), "structured", ErrorCode::dtype},
  });
}

TEST_F(Reading, BrokenSafetensorsFilesAreRefused) {
  const auto file = [](const std::string& members, const std::string& data = "") {
    return safetensors("{" + members + "}", data);
  };
  const std::string first = member("a", "[2]", "[0,2]");
  expect_refused({
      {little_endian(100'000'001, 8) + "{}", "limit of 100000000"},
      {little_endian(99'000'000, 8) + "{}", "cut short"},
      {safetensors("{\"a\""), "not valid JSON"},
      {safetensors("{} {}"), "not valid JSON"},
      {file(member("\xFF", "[]", "[0,1]"), "1"), "not valid JSON"},
      {file(R"("a":[])"), "tensor \"a\": expected a JSON object"},
      {file(R"("a":null)"), "expected a JSON object"},
      {file(R"("a":{"dtype":"U8"})"), "\"shape\""},
      {file(R"("a":{"shape":[],"shape":[]})"), "\"shape\" occurs twice"},
      {file(R"("a":{"more":)" + repeated("[", 100'000)), "limit of 16"},
      {file(member("a", "[-1]", "[0,0]")), "\"shape\" is not a list of integers"},
      {file(member("a", "[1.0]", "[0,1]")), "\"shape\" is not a list of integers"},
      {file(member("a", "[[1]]", "[0,1]")), "\"shape\" is not a list of integers"},
      {file(member("a", "[]", "[0,18446744073709551615]")), "\"data_offsets\" is not a list"},
      {file(member("a", "[]", "[0]")), "two \"data_offsets\""},
      {file(member("a", "[]", "[0,1]", "8")), "\"dtype\" is not text"},
      {file(member("a", "[]", "[0,1]", R"("F8_E8M0")")), "cut short"},
      {file(member("a", "[2]", "[0,1]", R"("F8_E8M0")"), "1"), "takes 2 bytes"},
      {file(member("a", "[2]", "[1,0]", R"("F4")"), "1"), "not in order"},
      {file(first + "," + member("b", "[2]", "[1,2]", R"("F4")"), "12"), "\"b\" overlaps"},
      {file(first + "," + member("a", "[2]", "[2,3]", R"("F4")"), "123"), "\"a\" occurs twice"},
      {file(member("a", "[4294967296,4294967296]", "[0,0]")), "no uint8", ErrorCode::shape},
      {file(member("a", "[2]", "[2,0]"), "12"), "takes 2 bytes"},
      {file(member("a", "[1099511627776]", "[0,1099511627776]")), "cut short"},
      {file(first + "," + member("b", "[2]", "[1,3]"), "123"), "\"b\" overlaps"},
      {file(first + "," + member("b", "[2]", "[3,5]"), "12345"), "belong to no tensor"},
      {file(first, "123"), "belong to no tensor"},
      {file(first + "," + member("a", "[2]", "[2,4]"), "1234"), "\"a\" occurs twice"},
      {file(member("a\\u0000b", "[]", "[0,1]"), "1"), "zero character"},
      {file(R"("__metadata__":{"step":1})"), "metadata \"step\" is not text"},
      {file(R"("__metadata__":{"a":"","a":""})"), "\"a\" occurs twice"},
      {file(R"("__metadata__":{},"__metadata__":{})"), "occurs twice"},
  });
}

TEST_F(Reading, AChangedByteInAnArchiveFailsItsChecksum) {
  save(path("x.npz"), counting({100}));
  std::string bytes = bytes_of(path("x.npz"));
  bytes[300] ^= 1;
  expect_refused({{bytes, "tensor \"x\": the data is damaged"}});
}

TEST_F(Reading, EveryTruncationIsRefused) {
  for (const std::string& bytes : samples()) {
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      expect_refused({{bytes.substr(0, size), ""}});
    }
  }
}

TEST_F(Reading, AFileThatShrinksAfterOpeningIsAnError) {
  save(path("x.npy"), counting({100}));
  const FileReader reader(path("x.npy"));
  std::filesystem::resize_file(path("x.npy"), 200);
  EXPECT_ERROR(reader.read(runtime, "x"), io, "x.npy", "shortened");
}

TEST_F(Reading, RandomDamageNeverCrashesOrAllocatesMuch) {
  std::mt19937 random(7);
  int refused = 0;
  for (const std::string& good : samples()) {
    for (int trial = 0; trial < 500; ++trial) {
      std::string bytes = good;
      for (int i = 0; i <= trial % 3; ++i)
        bytes[random() % bytes.size()] = static_cast<char>(random());
      try {
        load_all(runtime, put("damaged", bytes), {.map = trial % 2 == 0});
      } catch (const Error& error) {
        ++refused;
        EXPECT_TRUE(std::string_view(error.what()).starts_with(path("damaged"))) << error.what();
        EXPECT_NE(error.code(), ErrorCode::foreign) << error.what();
      }
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_LT(runtime.memory_statistics().peak_bytes, 1U << 20);
}

}  // namespace
}  // namespace tenon::test
