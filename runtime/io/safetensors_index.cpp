// Reads the header of a safetensors file.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <tenon/plugin/encoding.hpp>

#include "io/contents.hpp"
#include "io/errors.hpp"
#include "io/index.hpp"
#include "io/safetensors.hpp"

namespace tenon::io {
namespace {

using nlohmann::json;

/// The format needs 3 levels. The rest is for fields that other writers add, which are skipped.
constexpr int max_depth = 16;

std::optional<DType> parse_type_name(std::string_view name) {
  const auto& names = safetensors::type_names;
  const auto* found = std::ranges::find(names, name);
  if (name.empty() || found == names.end()) return {};
  return all_dtypes[static_cast<std::size_t>(found - names.begin())];
}

/// One tensor's object in the header, as far as it has been read.
struct Fields {
  std::optional<std::string> dtype;
  std::optional<Shape> shape;
  std::optional<Shape> offsets;
};

/// Fills an Index from the events of nlohmann/json's parser. A tree would lose the order and
/// repeated keys, and would be built in full before any limit could refuse it.
class HeaderHandler {
 public:
  /// The tensors' bytes are the `data` part of the file.
  HeaderHandler(const Extent& data, Index& index) : data_(data), index_(index) {}

  /// The tensor whose part of the header is being read, if any.
  [[nodiscard]] const std::optional<std::string>& tensor() const { return tensor_; }

  /// Where each of the unreadable tensors lies.
  [[nodiscard]] const std::vector<Extent>& unreadable_extents() const { return unreadable_; }

  bool start_object(std::size_t /*size*/) { return enter(Token::object); }
  bool start_array(std::size_t /*size*/) { return enter(Token::array); }
  bool end_object() {
    if (--depth_ == 1 && tensor_) add_tensor();
    return true;
  }
  bool end_array() {
    --depth_;
    return true;
  }

  bool key(std::string& text) {
    if (depth_ == 1)
      begin_member(std::move(text));
    else if (depth_ == 2)
      begin_field(std::move(text));
    return true;
  }

  bool string(std::string& text) {
    require(Token::string);
    if (!tensor_) {
      require_few_enough(index_.metadata.size() + 1, "items of metadata");
      index_.metadata.push_back({field_, std::move(text)});
    } else if (field_ == "dtype") {
      fields_.dtype = std::move(text);
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) {
    require(std::in_range<std::int64_t>(number) ? Token::size : Token::other);
    if (list_ != nullptr) list_->push_back(static_cast<std::int64_t>(number));
    return true;
  }

  bool null() { return (depth_ == 1 && !tensor_) || require(Token::other); }
  bool boolean(bool /*value*/) { return require(Token::other); }
  bool number_integer(std::int64_t /*negative*/) { return require(Token::other); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return require(Token::other); }
  bool binary(json::binary_t& /*value*/) { return require(Token::other); }

  static bool parse_error(std::size_t position, const std::string& /*token*/,
                          const json::exception& /*error*/) {
    fail(ErrorCode::format, "the header is not valid JSON at its byte {}", position);
  }

 private:
  enum class Token : std::uint8_t { object, array, string, size, other };

  /// Fails unless the format allows such a token here.
  bool require(Token token) const {  // NOLINT(modernize-use-nodiscard): true is for the parser
    if (depth_ < 2) {
      if (token != Token::object) fail(ErrorCode::format, "expected a JSON object in the header");
    } else if (!tensor_) {
      if (token != Token::string) fail(ErrorCode::format, "metadata {} is not text", quote(field_));
    } else if (field_ == "dtype") {
      if (token != Token::string) fail(ErrorCode::format, "\"dtype\" is not text");
    } else if (list_ != nullptr && token != (depth_ == 2 ? Token::array : Token::size)) {
      fail(ErrorCode::format, "{} is not a list of integers from 0 to 2^63 - 1", quote(field_));
    }
    return true;
  }

  bool enter(Token token) {
    if (depth_ == max_depth) {
      fail(ErrorCode::format, "the header nests deeper than the limit of {}", max_depth);
    }
    require(token);
    ++depth_;
    return true;
  }

  void begin_member(std::string name) {
    if (name != safetensors::metadata_key) {
      require_few_enough(index_.entries.size() + index_.unreadable.size() + 1, "tensors");
      tensor_ = std::move(name);
    } else if (std::exchange(has_metadata_, true)) {
      fail(ErrorCode::format, "{} occurs twice", quote(name));
    }
  }

  void begin_field(std::string name) {
    field_ = std::move(name);
    list_ = nullptr;
    if (!tensor_) return;
    const auto begin = [&](auto& field) {
      if (field) fail(ErrorCode::format, "{} occurs twice", quote(field_));
      return &field.emplace();
    };
    if (field_ == "dtype") begin(fields_.dtype);
    if (field_ == "shape") list_ = begin(fields_.shape);
    if (field_ == "data_offsets") list_ = begin(fields_.offsets);
  }

  void add_tensor() {
    const auto [dtype, shape, offsets] = std::exchange(fields_, {});
    if (!dtype || !shape || !offsets || offsets->size() != 2) {
      fail(ErrorCode::format, R"(expected a "dtype", a "shape" and two "data_offsets")");
    }
    const std::optional<DType> known = parse_type_name(*dtype);
    const char* encoding = *dtype == "F8_E4M3" ? "float8_e4m3fn" : nullptr;
    if (*dtype == "F8_E5M2") encoding = "float8_e5m2";
    FileEntry entry{.name = {}, .dtype = known.value_or(DType::uint8), .shape = *shape};
    const auto begin = static_cast<std::uint64_t>((*offsets)[0]);
    const auto end = static_cast<std::uint64_t>((*offsets)[1]);
    // The 8-bit floats have a size like any other. Of the rest, only the offsets tell it.
    const bool is_sized = known || dtype->starts_with("F8_");
    const std::uint64_t size = is_sized ? byte_count(entry) : end - begin;
    if (end < begin && !is_sized) {
      fail(ErrorCode::format, "its data_offsets {} and {} are not in order", begin, end);
    }
    if (begin + size != end) {
      fail(ErrorCode::format, "{} of shape {} takes {} bytes, but its data_offsets are {} and {}",
           known ? to_string(*known) : quote(*dtype), to_string(entry.shape), size, begin, end);
    }
    if (end > data_.size) {
      fail(ErrorCode::format, "the file is cut short: it has {} bytes, and the tensor ends at {}",
           data_.offset + data_.size, data_.offset + end);
    }
    entry.name = std::exchange(tensor_, {}).value_or("");
    const Extent extent{.offset = data_.offset + begin, .size = size};
    if (known || encoding != nullptr) {
      index_.entries.push_back(
          {std::move(entry.name), known.value_or(DType::float32), entry.shape});
      index_.placements.push_back(
          {.extent = extent,
           .encoding = known ? nullptr : &encodings::all[encodings::Choice(encoding).index]});
    } else {
      index_.unreadable.push_back(
          {std::move(entry.name),
           core::text("Tenon has no dtype for {}; save the tensor as bfloat16 or float32",
                      quote(*dtype)),
           ErrorCode::dtype});
      unreadable_.push_back(extent);
    }
  }

  Extent data_;
  Index& index_;
  std::vector<Extent> unreadable_;
  int depth_ = 0;  ///< 1 in the header's object, 2 in a tensor's or the metadata's.
  bool has_metadata_ = false;
  std::optional<std::string> tensor_;
  std::string field_;
  Fields fields_;
  Shape* list_ = nullptr;  ///< Where the current field's numbers go.
};

/// The format has each byte of the data belong to exactly one tensor.
void require_tiling(const Index& index, std::span<const Extent> unreadable, const Extent& data) {
  const std::size_t count = index.entries.size();
  const auto span_of = [&](std::size_t i) {
    const Extent& extent = i < count ? index.placements[i].extent : unreadable[i - count];
    return std::pair(extent.offset, extent.size);
  };
  std::vector<std::size_t> order(count + unreadable.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, span_of);

  std::uint64_t end = data.offset;
  const auto require_no_gap = [&](std::uint64_t next) {
    if (next > end) fail(ErrorCode::format, "bytes {} to {} belong to no tensor", end, next);
  };
  for (const std::size_t i : order) {
    const auto [offset, size] = span_of(i);
    if (size == 0) continue;
    if (offset < end) {
      fail(ErrorCode::format, "tensor {} overlaps another",
           quote(i < count ? index.entries[i].name : index.unreadable[i - count].name));
    }
    require_no_gap(offset);
    end += size;
  }
  require_no_gap(data.offset + data.size);
}

}  // namespace

Index index_safetensors(const InputFile& file) {
  ExtentReader reader(file, {.size = file.size()});
  const std::uint64_t size = reader.read<safetensors::HeaderSize>();
  require_small_enough(size, "header");
  if (size > reader.remaining()) {
    fail(ErrorCode::format, "the file is cut short: it has {} bytes, and its header alone {}",
         file.size(), size);
  }
  const std::string header = reader.read_text(size);
  const Extent data{.offset = reader.position(), .size = reader.remaining()};

  Index index;
  HeaderHandler handler(data, index);
  try {
    json::sax_parse(header, &handler);
  } catch (const Error&) {
    if (const auto& name = handler.tensor()) in_tensor(*name, [] { throw; });
    throw;
  }
  require_tiling(index, handler.unreadable_extents(), data);
  return index;
}

}  // namespace tenon::io
