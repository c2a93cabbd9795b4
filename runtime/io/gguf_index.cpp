// Reads the header of a GGUF file.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <tenon/plugin/encoding.hpp>

#include "core/json.hpp"
#include "io/contents.hpp"
#include "io/errors.hpp"
#include "io/index.hpp"

namespace tenon::io {
namespace {

/// The members of all lists together. A vocabulary with its merges has under a tenth.
constexpr std::uint64_t most_list_members = 10'000'000;

struct TensorType {
  std::uint32_t number;
  DType dtype;
  const char* encoding = nullptr;
};

constexpr DType decoded = DType::float32;
constexpr TensorType tensor_types[] = {
    {0, DType::float32},     {1, DType::float16},     {2, decoded, "q4_0"},  {3, decoded, "q4_1"},
    {6, decoded, "q5_0"},    {7, decoded, "q5_1"},    {8, decoded, "q8_0"},  {10, decoded, "q2_k"},
    {11, decoded, "q3_k"},   {12, decoded, "q4_k"},   {13, decoded, "q5_k"}, {14, decoded, "q6_k"},
    {20, decoded, "iq4_nl"}, {23, decoded, "iq4_xs"}, {24, DType::int8},     {25, DType::int16},
    {26, DType::int32},      {27, DType::int64},      {28, DType::float64},  {30, DType::bfloat16},
    {39, decoded, "mxfp4"}};

enum class ValueType : std::uint8_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  text,
  list,
  u64,
  i64,
  f64
};

/// Reads the header in large pieces, as its size is known only at its end.
class Cursor {
 public:
  explicit Cursor(const InputFile& file) : file_(file) {}

  [[nodiscard]] std::uint64_t position() const { return start_ + used_; }

  /// It is valid until the next call.
  std::string_view take(std::uint64_t bytes) {
    constexpr std::uint64_t piece = 64 << 10;
    if (bytes > buffer_.size() - used_) {
      start_ += std::exchange(used_, 0);
      if (bytes > file_.size() - start_) {
        fail(ErrorCode::format, "the file is cut short: it has {} bytes, and its header goes on",
             file_.size());
      }
      require_small_enough(start_ + bytes, "header");
      buffer_ = file_.read_text(start_, std::min(std::max(bytes, piece), file_.size() - start_));
    }
    used_ += bytes;
    return std::string_view(buffer_).substr(used_ - bytes, bytes);
  }

  template <std::size_t size>
  std::uint64_t number() {
    LittleEndian<size> value;
    std::memcpy(static_cast<void*>(&value), take(size).data(), size);
    return value;
  }
  std::string_view text() { return take(number<8>()); }

 private:
  const InputFile& file_;
  std::string buffer_;
  std::uint64_t start_ = 0;
  std::uint64_t used_ = 0;
};

ValueType read_value_type(Cursor& cursor) {
  const std::uint64_t number = cursor.number<4>();
  if (number > static_cast<std::uint64_t>(ValueType::f64))
    fail(ErrorCode::format, "there is no type of value {}", number);
  return static_cast<ValueType>(number);
}

TenonKind kind_of(ValueType type) {
  if (type == ValueType::list)
    fail(ErrorCode::format, "it is a list of lists, which Tenon does not read");
  if (type == ValueType::f32 || type == ValueType::f64) return TENON_KIND_REAL;
  if (type == ValueType::boolean) return TENON_KIND_BOOL;
  return type == ValueType::text ? TENON_KIND_TEXT : TENON_KIND_INTEGER;
}

void read_member(Cursor& cursor, ValueType type, TypedValue& value) {
  const auto add = [&](auto integer) {
    value.integers.push_back(static_cast<std::int64_t>(integer));
  };
  switch (type) {
    case ValueType::u8: return add(cursor.number<1>());
    case ValueType::i8: return add(static_cast<std::int8_t>(cursor.number<1>()));
    case ValueType::u16: return add(cursor.number<2>());
    case ValueType::i16: return add(static_cast<std::int16_t>(cursor.number<2>()));
    case ValueType::u32: return add(cursor.number<4>());
    case ValueType::i32: return add(static_cast<std::int32_t>(cursor.number<4>()));
    case ValueType::boolean: return add(cursor.number<1>() != 0);
    case ValueType::f32:
      return value.reals.push_back(
          std::bit_cast<float>(static_cast<std::uint32_t>(cursor.number<4>())));
    case ValueType::f64: return value.reals.push_back(std::bit_cast<double>(cursor.number<8>()));
    case ValueType::text: return value.ends.push_back((value.characters += cursor.text()).size());
    default: add(cursor.number<8>());
  }
  if (type == ValueType::u64 && value.integers.back() < 0) value.kind = TENON_KIND_UNSIGNED;
}

TypedValue read_value(Cursor& cursor, std::uint64_t& members_left) {
  ValueType type = read_value_type(cursor);
  TypedValue value{.is_list = type == ValueType::list};
  std::uint64_t count = 1;
  if (value.is_list) {
    type = read_value_type(cursor);
    count = cursor.number<8>();
    if (count > members_left) {
      fail(ErrorCode::format, "the lists have more members than the limit of {}",
           most_list_members);
    }
    members_left -= count;
  }
  value.kind = kind_of(type);
  for (; count > 0; --count) read_member(cursor, type, value);
  return value;
}

/// One text as it is, and all else as JSON.
std::string text_of(const TypedValue& value) {
  if (value.kind == TENON_KIND_TEXT && !value.is_list && is_utf8(value.characters) &&
      value.characters.find('\0') == std::string::npos) {
    return value.characters;
  }
  std::string text;
  const auto add = [&](const core::Json& member) {
    (text += text.empty() ? "" : ",") += member.text();
  };
  for (const double real : value.reals) add(real);
  for (const std::int64_t integer : value.integers) {
    if (value.kind == TENON_KIND_BOOL) {
      add(integer != 0);
    } else {
      add(value.kind == TENON_KIND_UNSIGNED ? core::Json(static_cast<std::uint64_t>(integer))
                                            : core::Json(integer));
    }
  }
  for (std::size_t start = 0; const std::size_t end : value.ends) {
    add(std::string_view(value.characters).substr(start, end - start));
    start = end;
  }
  return value.is_list ? "[" + text + "]" : text;
}

std::string read_name(Cursor& cursor) {
  std::string name(cursor.text());
  require_utf8(name);
  return name;
}

std::uint64_t alignment_of(const Index& index) {
  const auto item = std::ranges::find(index.metadata, "general.alignment", &MetadataItem::key);
  if (item == index.metadata.end()) return 32;
  const TypedValue& value = index.values[static_cast<std::size_t>(item - index.metadata.begin())];
  const std::int64_t bytes =
      value.kind == TENON_KIND_INTEGER && !value.is_list ? value.integers[0] : 0;
  if (bytes < 1 || bytes > INT32_MAX)
    fail(ErrorCode::format, "general.alignment is {}", quote(item->value));
  return static_cast<std::uint64_t>(bytes);
}

/// Its offset still counts from the start of the data.
void read_tensor(Cursor& cursor, const std::string& name, Index& index) {
  const std::uint64_t rank = cursor.number<4>();
  if (rank > max_rank)
    fail(ErrorCode::format, "it has {} axes, over the limit of {}", rank, max_rank);
  Shape shape;
  while (shape.size() < rank) shape.push_back(static_cast<std::int64_t>(cursor.number<8>()));
  // The file lists the innermost first.
  std::ranges::reverse(shape);
  const std::uint64_t number = cursor.number<4>();
  Placement placement{.extent = {.offset = cursor.number<8>()}};
  const auto* const type = std::ranges::find(tensor_types, number, &TensorType::number);
  if (type == std::end(tensor_types)) {
    index.unreadable.push_back(
        {name,
         core::text(
             "Tenon has no encoding for GGUF's type {}; use a file in another, such as Q4_K_M",
             number),
         ErrorCode::dtype});
    return;
  }
  const FileEntry entry{name, type->dtype, shape};
  placement.extent.size = byte_count(entry);
  if (type->encoding != nullptr) {
    const encodings::Encoding& encoding =
        *(placement.encoding = &encodings::all[encodings::Choice(type->encoding).index]);
    if (shape.empty() || shape[-1] % encoding.elements != 0) {
      fail(ErrorCode::format, "its shape {} does not end in whole blocks of {} elements",
           to_string(shape), encoding.elements);
    }
    placement.extent.size =
        placement.extent.size / size_of(decoded) / encoding.elements * encoding.bytes;
  }
  index.entries.push_back(entry);
  index.placements.push_back(placement);
}

/// No two tensors may share bytes, or a small file could load as a vast one.
void place_tensors(Index& index, std::uint64_t data, std::uint64_t file_size) {
  std::vector<std::size_t> order(index.entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return index.placements[i].extent.offset; });
  const std::uint64_t available = file_size - std::min(data, file_size);
  for (std::uint64_t end = 0; const std::size_t i : order) {
    Extent& extent = index.placements[i].extent;
    if (extent.size == 0) {
      extent.offset = 0;
      continue;
    }
    in_tensor(index.entries[i].name, [&] {
      if (extent.offset > available || extent.size > available - extent.offset) {
        fail(ErrorCode::format,
             "the file is cut short: it has {} bytes of data, and the tensor {} from byte {} on",
             available, extent.size, extent.offset);
      }
      if (extent.offset < end) fail(ErrorCode::format, "it overlaps another");
    });
    end = extent.offset + extent.size;
    extent.offset += data;
  }
}

}  // namespace

Index index_gguf(const InputFile& file) {
  Cursor cursor(file);
  cursor.take(4);
  if (const std::uint64_t version = cursor.number<4>(); version != 2 && version != 3) {
    if (version == 2 << 24 || version == 3 << 24)
      fail(ErrorCode::format, "it is a big-endian GGUF file; use a little-endian one");
    fail(ErrorCode::format, "it has GGUF's version {}, and Tenon reads 2 and 3", version);
  }
  const std::uint64_t tensors = cursor.number<8>();
  const std::uint64_t items = cursor.number<8>();
  require_few_enough(tensors, "tensors");
  require_few_enough(items, "items of metadata");

  Index index;
  for (std::uint64_t members_left = most_list_members; index.metadata.size() < items;) {
    const std::string key = read_name(cursor);
    in_file("metadata " + quote(key),
            [&] { index.values.push_back(read_value(cursor, members_left)); });
    index.metadata.push_back({key, text_of(index.values.back())});
  }
  for (std::uint64_t i = 0; i < tensors; ++i) {
    const std::string name = read_name(cursor);
    in_tensor(name, [&] { read_tensor(cursor, name, index); });
  }
  const std::uint64_t alignment = alignment_of(index);
  place_tensors(index, (cursor.position() + alignment - 1) / alignment * alignment, file.size());
  return index;
}

}  // namespace tenon::io
