// The .npy format: a magic string, a version, a Python dict that describes one array, and its
// bytes.
#include "io/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "io/errors.hpp"
#include "io/index.hpp"
#include "io/output.hpp"

namespace tenon::io {
namespace {

/// Only structured arrays, which are refused anyway, need more than a fiftieth of this.
constexpr std::size_t max_header_size = 65'535;

/// NumPy's codes without the byte order, by the number of the dtype. It has no bfloat16.
constexpr std::array<std::string_view, all_dtypes.size()> type_codes{
    "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "", "f4", "f8", "c8", "c16"};

[[noreturn]] void refuse_type(std::string_view kind, std::string_view advice) {
  fail(ErrorCode::dtype, "Tenon has no dtype for {}; {}", kind, advice);
}

DType parse_type_code(std::string_view code) {
  const auto* found = std::ranges::find(type_codes, code);
  if (!code.empty() && found != type_codes.end()) {
    return all_dtypes[static_cast<std::size_t>(found - type_codes.begin())];
  }
  const auto refuse_if = [&](std::string_view letters, std::string_view kind,
                             std::string_view advice) {
    if (code.find_first_of(letters) == 0) {
      refuse_type(core::text("{} ({})", kind, quote(code)), advice);
    }
  };
  refuse_if("O", "object arrays, which hold pickles",
            "save the numbers as arrays of their own, with a numeric dtype such as float32");
  refuse_if("V", "raw bytes, which is how NumPy saves bfloat16",
            "use a .safetensors file, or save as float32");
  refuse_if("SU", "strings", "encode them as uint8, or use the metadata of a .safetensors file");
  refuse_if("Mm", "dates and times", "save them as int64");
  refuse_if("fc", "numbers of this precision", "save them as float32, float64 or complex128");
  fail(ErrorCode::format, "the header names the unknown dtype {}", quote(code));
}

/// Reads the dict, such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, FileEntry& entry, Placement& placement)
      : rest_(text), entry_(entry), placement_(placement) {}

  void parse() {
    std::vector<std::string_view> missing{"descr", "fortran_order", "shape"};
    expect("{");
    list_until("}", [&] {
      const std::string_view key = string();
      if (std::erase(missing, key) == 0) {
        fail(ErrorCode::format, "the header has the unknown or repeated key {}", quote(key));
      }
      expect(":");
      if (key == "descr") {
        dtype();
      } else if (key == "shape") {
        shape();
      } else {
        placement_.column_major = boolean();
      }
    });
    skip_space();
    if (!rest_.empty()) expected("its end");
    if (!missing.empty()) fail(ErrorCode::format, "the header lacks the key {}", quote(missing[0]));
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    constexpr std::size_t shown = 20;
    fail(ErrorCode::format, "the header is malformed: expected {} at {}", what,
         rest_.empty() ? "its end" : quote(rest_.substr(0, shown)));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(quote(token));
  }

  /// Items between commas, of which the last is optional.
  template <class Item>
  void list_until(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (accept(",")) continue;
      expect(close);
      return;
    }
  }

  std::string_view string() {
    accept("u");  // Python 2
    const std::size_t end = rest_.find_first_of("'\"") == 0 ? rest_.find(rest_[0], 1) : 0;
    if (end == 0 || end == std::string_view::npos) expected("text in quotes");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    expected("True or False");
  }

  void dtype() {
    if (accept("[") || accept("(")) {
      refuse_type("structured arrays", "save each field as an array of its own in a .npz file");
    }
    std::string_view code = string();
    placement_.byte_order = std::endian::native;
    if (code.starts_with('<')) placement_.byte_order = std::endian::little;
    if (code.starts_with('>')) placement_.byte_order = std::endian::big;
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    entry_.dtype = parse_type_code(code);
  }

  void shape() {
    expect("(");
    list_until(")", [&] {
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc{}) expected("a size below 2^63");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2
      entry_.shape.push_back(size);
    });
  }

  std::string_view rest_;
  FileEntry& entry_;
  Placement& placement_;
};

std::string read_header(ExtentReader& reader) {
  if (reader.remaining() < npy_magic.size() || reader.read_text(npy_magic.size()) != npy_magic) {
    fail(ErrorCode::format, "it is not a .npy array");
  }
  const std::string version = reader.read_text(2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail(ErrorCode::format, "it has .npy version {}.{}, and only 1.0, 2.0 and 3.0 are known",
         static_cast<std::uint8_t>(version[0]), static_cast<std::uint8_t>(version[1]));
  }
  const std::uint64_t size = version[0] == 1 ? +reader.read<U16>() : +reader.read<U32>();
  if (size > max_header_size) {
    fail(ErrorCode::format, "the header has {} bytes, over the limit of {}", size, max_header_size);
  }
  return reader.read_text(size);
}

}  // namespace

void index_npy(const InputFile& file, const Extent& extent, std::string name, Index& index) {
  FileEntry entry{.name = std::move(name)};
  Placement placement{.extent = extent};
  ExtentReader reader(file, extent);
  HeaderParser(read_header(reader), entry, placement).parse();
  placement.header_size = reader.position();

  const std::uint64_t needed = byte_count(entry);
  if (needed != reader.remaining()) {
    fail(ErrorCode::format, "a {} array of shape {} takes {} bytes, but {} follow the header; {}",
         to_string(entry.dtype), to_string(entry.shape), needed, reader.remaining(),
         needed > reader.remaining() ? "the file is cut short"
                                     : "to keep several arrays in one file, use .npz");
  }
  index.entries.push_back(std::move(entry));
  index.placements.push_back(placement);
}

std::string npy_header(const FileEntry& entry) {
  const std::string_view code = type_codes[static_cast<std::size_t>(entry.dtype)];
  if (code.empty()) {
    fail(ErrorCode::dtype, "NumPy's formats have no {}; use a .safetensors file, or float32",
         to_string(entry.dtype));
  }
  std::string dict =
      core::text("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                 size_of(entry.dtype) == 1 ? '|' : '<', code, to_string(entry.shape));

  // Version 1.0 has room for every shape.
  const std::string start = std::string(npy_magic) + '\1' + '\0';
  dict.append(-(start.size() + sizeof(U16) + dict.size() + 1) % npy_alignment, ' ');
  dict += '\n';
  return start + encode(U16{dict.size()}) + dict;
}

std::unique_ptr<Output> npy_output(AtomicFile& file, const Contents& contents) {
  if (contents.entries().size() != 1) {
    fail(ErrorCode::invalid_argument,
         "a .npy file holds one tensor, not {}; use .npz or .safetensors",
         contents.entries().size());
  }
  const FileEntry& entry = contents.entries()[0];
  return std::make_unique<FlatOutput>(file, npy_header(entry), std::vector<std::uint64_t>{0},
                                      byte_count(entry));
}

}  // namespace tenon::io
