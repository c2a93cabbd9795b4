// Saving and loading through the C++ API and the C ABI.
#include <thread>

#include "fixture.hpp"
#include "support/mock_backend.hpp"

namespace tenon::test {
namespace {

using Files = FileTest;

bool same_bytes(const Tensor& a, const Tensor& b) {
  const auto bytes = [](const Tensor& x) {
    return reinterpret(reshape(clone(x), {x.size()}), DType::uint8).to_vector<std::uint8_t>();
  };
  return a.dtype() == b.dtype() && a.shape() == b.shape() && bytes(a) == bytes(b);
}

TEST_F(Files, EveryDTypeComesBackOrIsRefusedWithAdvice) {
  for (const std::string extension : extensions) {
    for (const DType dtype : all_dtypes) {
      const std::string file = path("x" + extension);
      const Tensor x = counting({2, 3}, dtype);
      if (extension != ".safetensors" && dtype == DType::bfloat16) {
        EXPECT_ERROR(save(file, x), dtype, file, "bfloat16", ".safetensors");
      } else if (extension == ".safetensors" && dtype == DType::complex128) {
        EXPECT_ERROR(save(file, x), dtype, file, "complex128", ".npz");
      } else {
        save(file, x);
        EXPECT_TRUE(same_bytes(load(runtime, file), x)) << extension << " " << dtype;
      }
    }
  }
}

TEST_F(Files, ElementsOfEveryLayoutAreWrittenInLogicalOrder) {
  const Tensor x = counting({3, 4});
  for (const std::string extension : extensions) {
    for (const Tensor& view :
         {permute_dims(x, {1, 0}), flip(x), x[1], x[1][2], slice(x, 1, {.step = 2}),
          broadcast_to(x[2], {2, 4}), slice(x, 1, {0, 0})}) {
      save(path("x" + extension), view);
      EXPECT_TRUE(same_bytes(load(runtime, path("x" + extension)), view)) << extension << view;
    }
  }
}

TEST_F(Files, ALargeStridedTensorIsSavedWithoutASecondCopy) {
  // Each of the two rows is larger than a piece, so pieces are cut along both axes.
  constexpr std::int64_t length = 1'500'000;
  const Tensor row = counting({length});
  const Runtime fresh;
  const Tensor x = broadcast_to(flip(fresh.wrap(row.data<std::int32_t>(), {length})), {2, length});
  save(path("x.npy"), x);
  EXPECT_LT(fresh.memory_statistics().peak_bytes, x.size() * sizeof(std::int32_t) / 2);
  EXPECT_TRUE(same_bytes(load(fresh, path("x.npy")), x));
}

TEST_F(Files, ADeviceTensorIsLoadedAndSavedWithoutAFullCopyOnTheHost) {
  const Tensor x = counting({1200, 1000}, DType::float64);
  save(path("x.npy"), x);
  for (const bool converts : {false, true}) {
    const Runtime fresh;
    add_mock_backend(fresh, {.converts = converts});
    const Tensor loaded = load(fresh, path("x.npy"), {.device = "mock", .map = true});
    EXPECT_EQ(loaded.device(), Device("mock"));
    // A backend that only moves bytes cannot gather the pieces of a transposed tensor.
    const auto view = [&](const Tensor& whole) {
      return converts ? transposed(whole) : flip(whole);
    };
    save(path("y.npy"), view(loaded));
    EXPECT_LT(fresh.memory_statistics().peak_bytes, x.size() * sizeof(double));
    EXPECT_TRUE(same_bytes(load(runtime, path("y.npy")), view(x)));
  }
}

TEST_F(Files, ConvertingWhileLoadingNeedsNoSecondCopy) {
  const Tensor x = counting({1500, 1000}, DType::int64);
  save(path("x.npz"), x);
  const Runtime fresh;
  const Tensor loaded = load(fresh, path("x.npz"), {.dtype = DType::int32});
  EXPECT_LT(fresh.memory_statistics().peak_bytes, x.size() * sizeof(std::int64_t));
  EXPECT_TRUE(same_bytes(loaded, astype(x, DType::int32)));
}

TEST_F(Files, NamesMetadataAndTheirOrderAreKept) {
  const std::string odd = "a/\"b\"\\\n\xC3\xA9";
  save_all(
      path("x.safetensors"),
      {{"z", counting({3}, DType::int8)}, {odd, counting({2}, DType::int64)}, {"", counting({})}},
      {.metadata = {{"z", odd}, {odd, ""}}});
  const FileContents loaded = load_all(runtime, path("x.safetensors"));
  ASSERT_EQ(loaded.tensors.size(), 3U);
  EXPECT_EQ((Names{loaded.tensors[0].name, loaded.tensors[1].name, loaded.tensors[2].name}),
            (Names{"z", odd, ""}));
  EXPECT_EQ(values(loaded.tensors.at(odd)), (Numbers{0, 1}));
  ASSERT_EQ(loaded.metadata.size(), 2U);
  EXPECT_EQ(loaded.metadata[0].value, odd);
  EXPECT_EQ(loaded.metadata[1].key, odd);
  EXPECT_ERROR(loaded.tensors.at("y"), not_found, "\"y\"");
}

TEST_F(Files, AFileMayHoldNoTensor) {
  for (const char* name : {"x.npz", "x.safetensors"}) {
    save_all(path(name), {});
    EXPECT_TRUE(load_all(runtime, path(name)).tensors.empty());
    EXPECT_ERROR(load(runtime, path(name)), invalid_argument, "one tensor", "none");
  }
}

TEST_F(Files, AReaderListsEntriesAndReadsThemFromManyThreads) {
  save_all(path("x.npz"), {{"a", counting({300, 100})}, {"b", counting({4}, DType::uint8)}},
           {.compress = true});
  EXPECT_LT(std::filesystem::file_size(path("x.npz")), 60'000U);
  const FileReader reader(path("x.npz"));
  EXPECT_EQ(reader.format(), FileFormat::npz);
  ASSERT_EQ(reader.entries().size(), 2U);
  EXPECT_EQ(reader.entries()[0].shape, (Shape{300, 100}));
  EXPECT_EQ(reader.entries()[1].dtype, DType::uint8);
  EXPECT_ERROR(reader.read(runtime, "c"), not_found, "x.npz", "\"c\"", "\"a\", \"b\"");
  EXPECT_ERROR(load(runtime, path("x.npz")), invalid_argument, "one tensor", "\"a\", \"b\"");

  std::array<std::jthread, 4> threads;
  for (auto& thread : threads) {
    thread = std::jthread(
        [&] { EXPECT_TRUE(same_bytes(reader.read(runtime, "a"), counting({300, 100}))); });
  }
}

TEST_F(Files, TheContentTellsTheFormatAndTheExtensionHasAnyCase) {
  for (const std::string extension : {".NPY", ".Npz", ".SafeTensors"}) {
    save(path("weights" + extension), counting({2}));
    EXPECT_EQ(FileReader(path("weights" + extension)).entries().at(0).name, "weights");
    std::filesystem::rename(path("weights" + extension), path("blob"));
    EXPECT_EQ(FileReader(path("blob")).format(), file_format("x" + extension));
  }
  EXPECT_ERROR(save(path("x.bin"), counting({2})), invalid_argument, "x.bin", ".safetensors");
}

TEST_F(Files, AMappedTensorIsReadOnlyAndOutlivesItsFile) {
  // The narrow tensor comes first, and must not put the wide one out of line.
  save_all(path("x.safetensors"),
           {{"a", counting({3}, DType::int8)}, {"b", counting({2}, DType::int64)}});
  const Tensor mapped = load_all(runtime, path("x.safetensors"), {.map = true}).tensors.at("b");
  EXPECT_TRUE(mapped.is_read_only());
  EXPECT_FALSE(load_all(runtime, path("x.safetensors")).tensors.at("b").is_read_only());
  save(path("x.safetensors"), flip(mapped));
  EXPECT_EQ(values(mapped), (Numbers{0, 1}));
  EXPECT_EQ(values(load(runtime, path("x.safetensors"))), (Numbers{1, 0}));
}

TEST_F(Files, EveryMemberOfASavedArchiveCanBeMapped) {
  std::vector<NamedTensor> tensors;
  for (std::string name; name.size() < 70; name += 'a')
    tensors.push_back({name, counting({3}, DType::complex128)});
  save_all(path("x.npz"), tensors);
  for (const auto& [name, tensor] : load_all(runtime, path("x.npz"), {.map = true}).tensors) {
    EXPECT_TRUE(tensor.is_read_only()) << name;
    EXPECT_EQ(values(tensor), (Numbers{0, 1, 2}));
  }
}

TEST_F(Files, WhatCannotBeMappedIsRead) {
  save(path("x.npz"), counting({3}, DType::uint8), {.compress = true});
  EXPECT_EQ(values(load(runtime, path("x.npz"), {.map = true})), (Numbers{0, 1, 2}));
  save(path("x.npy"), counting({3}));
  EXPECT_EQ(load(runtime, path("x.npy"), {.dtype = DType::int8, .map = true}).dtype(), DType::int8);
}

TEST_F(Files, BoolsAreWrittenAsZeroAndOne) {
  save(path("x.npy"), reinterpret(counting({3}, DType::uint8), DType::bool_));
  EXPECT_TRUE(bytes_of(path("x.npy")).ends_with(std::string("\0\1\1", 3)));
}

TEST_F(Files, ATensorThatNeedsAGradientCanBeSaved) {
  const Tensor x = clone(counting({2, 2}, DType::float32));
  x.set_requires_grad(true);
  save(path("x.npy"), permute_dims(x, {1, 0}));
  EXPECT_EQ(values(load(runtime, path("x.npy"))), (Numbers{0, 2, 1, 3}));
}

TEST_F(Files, LoadingADisabledDTypeNamesTheKey) {
  save(path("x.npy"), counting({2}, DType::float64));
  const auto strict = Runtime::from_json(R"({"dtypes": {"disabled": ["float64"]}})");
  for (const auto& options : {LoadOptions{}, {.dtype = DType::float32}, {.map = true}}) {
    EXPECT_ERROR(load(strict, path("x.npy"), options), dtype, "x.npy", "float64", "disabled");
  }
}

TEST_F(Files, AWriterTakesEntriesInAnyOrderAndConvertsThem) {
  for (const char* name : {"x.npz", "x.safetensors"}) {
    FileWriter writer(path(name), {{"a", DType::float16, {2}}, {"b", DType::int64, {3}}});
    writer.write("b", counting({3}));
    EXPECT_ERROR(writer.write("b", counting({3})), invalid_argument, "\"b\"", "already");
    EXPECT_ERROR(writer.write("a", counting({3})), shape, "\"a\"", "(2,)", "(3,)");
    EXPECT_ERROR(writer.write("a", Tensor()), invalid_argument, "not defined");
    EXPECT_ERROR(writer.write("c", counting({3})), not_found, "\"c\"");
    EXPECT_ERROR(writer.commit(), invalid_argument, name, "\"a\"");
    writer.write("a", counting({2}));
    writer.commit();
    EXPECT_ERROR(writer.commit(), invalid_argument, "committed");

    const FileContents loaded = load_all(runtime, path(name));
    EXPECT_TRUE(same_bytes(loaded.tensors.at("a"), counting({2}, DType::float16)));
    EXPECT_TRUE(same_bytes(loaded.tensors.at("b"), counting({3}, DType::int64)));
  }
}

TEST_F(Files, WhatAFormatCannotHoldIsRefused) {
  const Tensor x = counting({2});
  const std::string npz = path("x.npz");
  const std::string safetensors = path("x.safetensors");
  EXPECT_ERROR(save_all(path("x.npy"), {{"a", x}, {"b", x}}), invalid_argument, "not 2", ".npz");
  EXPECT_ERROR(save(npz, x, {.metadata = {{"a", "b"}}}), invalid_argument, "metadata");
  EXPECT_ERROR(save(safetensors, x, {.compress = true}), invalid_argument, "compress");
  EXPECT_ERROR(save_all(safetensors, {{"__metadata__", x}}), invalid_argument, "__metadata__");
  EXPECT_ERROR(save_all(npz, {{std::string(70'000, 'a'), x}}), invalid_argument, "at most");
  for (const std::string& file : {npz, safetensors}) {
    EXPECT_ERROR(save_all(file, {{"a", x}, {"a", x}}), invalid_argument, "\"a\"", "twice");
    EXPECT_ERROR(save_all(file, {{"\xFF", x}}), invalid_argument, "UTF-8");
    EXPECT_ERROR(save_all(file, {{std::string("a\0b", 3), x}}), invalid_argument, "zero");
    EXPECT_ERROR(FileWriter(file, {{"a", DType::int8, {-1}}}), shape, "(-1,)");
  }
  EXPECT_EQ(listing(), Names{});
}

TEST_F(Files, TheCFunctionsTakeNullOptionsAndRefuseOtherNulls) {
  const std::string name = path("x.npy");
  const char* file = name.c_str();
  TenonTensor* tensor = nullptr;
  check(tenon_file_save(file, counting({2}).raw(), nullptr));
  check(tenon_file_load(runtime.raw(), file, nullptr, &tensor));
  EXPECT_EQ(values(Tensor::adopt(tensor)), (Numbers{0, 1}));

  TenonFileReader* reader = nullptr;
  TenonFileWriter* writer = nullptr;
  const TenonFileEntry unknown{"a", 99, 0, nullptr};
  EXPECT_ERROR(check(tenon_file_load(nullptr, file, nullptr, &tensor)), invalid_argument,
               "runtime");
  EXPECT_ERROR(check(tenon_file_reader_new(nullptr, &reader)), invalid_argument, "path");
  EXPECT_ERROR(check(tenon_file_reader_new(file, nullptr)), invalid_argument, "result");
  EXPECT_ERROR(check(tenon_file_writer_new(file, nullptr, 1, nullptr, &writer)), invalid_argument,
               "entries");
  EXPECT_ERROR(check(tenon_file_writer_new(file, &unknown, 1, nullptr, &writer)), dtype, "99");
  EXPECT_ERROR(check(tenon_file_writer_commit(nullptr)), invalid_argument, "null");
}

}  // namespace
}  // namespace tenon::test
