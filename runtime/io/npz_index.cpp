// Reads the directory of a .npz file: a ZIP archive whose members are .npy files.
#include <algorithm>

#include "io/contents.hpp"
#include "io/errors.hpp"
#include "io/index.hpp"
#include "io/npy.hpp"
#include "io/zip.hpp"

namespace tenon::io {
namespace {

/// Deflate spends at least 2 bits on its longest match, of 258 bytes.
constexpr std::uint64_t max_deflate_ratio = 1032;

void require(bool sound) {
  if (!sound) fail(ErrorCode::format, "the ZIP archive is cut short or damaged");
}

/// Removes bytes from the front of `rest`.
std::string_view take(std::string_view& rest, std::uint64_t size) {
  require(size <= rest.size());
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

template <Packed Record>
Record take(std::string_view& rest) {
  Record record;
  take(rest, sizeof(Record)).copy(reinterpret_cast<char*>(&record), sizeof(Record));
  if constexpr (requires { record.signature; }) require(record.signature == Record{}.signature);
  return record;
}

bool lies_in(const InputFile& file, std::uint64_t offset, std::uint64_t size) {
  return offset <= file.size() && size <= file.size() - offset;
}

std::string read_at(const InputFile& file, std::uint64_t offset, std::uint64_t size) {
  require(lies_in(file, offset, size));
  return file.read_text(offset, size);
}

template <Packed Record>
Record read_at(const InputFile& file, std::uint64_t offset) {
  const std::string bytes = read_at(file, offset, sizeof(Record));
  std::string_view rest = bytes;
  return take<Record>(rest);
}

/// Where the directory is, in the wide form whichever the archive has.
zip::End64 read_end(const InputFile& file) {
  constexpr std::size_t locator_size = sizeof(zip::End64Locator);
  const std::uint64_t size = std::min(file.size(), locator_size + sizeof(zip::End) + U16::max);
  require(size >= sizeof(zip::End));
  const std::string tail = read_at(file, file.size() - size, size);
  const std::size_t position = tail.rfind(encode(zip::End{}.signature), size - sizeof(zip::End));
  require(position != std::string::npos);

  if (position >= locator_size) {
    std::string_view before = std::string_view(tail).substr(position - locator_size);
    if (before.starts_with(encode(zip::End64Locator{}.signature))) {
      return read_at<zip::End64>(file, take<zip::End64Locator>(before).offset);
    }
  }
  std::string_view rest = std::string_view(tail).substr(position);
  const auto end = take<zip::End>(rest);
  return {.count = +end.count,
          .directory_size = +end.directory_size,
          .directory_offset = +end.directory_offset};
}

/// A member as the directory lists it.
struct Listing {
  std::string_view name;
  zip::Member member;
  std::uint64_t size;
  std::uint64_t stored_size;
  std::uint64_t header_offset;
};

Listing take_listing(std::string_view& directory) {
  const auto entry = take<zip::DirectoryEntry>(directory);
  Listing listing{take(directory, entry.member.name_size), entry.member, entry.member.size,
                  entry.member.stored_size, entry.header_offset};
  std::string_view extras = take(directory, entry.member.extra_size);
  take(directory, entry.comment_size);

  while (extras.size() >= sizeof(zip::ExtraField)) {
    const auto field = take<zip::ExtraField>(extras);
    std::string_view numbers = take(extras, field.size);
    if (field.id != zip::zip64_extra_id) continue;
    for (std::uint64_t* number : {&listing.size, &listing.stored_size, &listing.header_offset}) {
      if (*number == U32::max) *number = take<U64>(numbers);
    }
  }
  return listing;
}

Extent locate(const InputFile& file, const Listing& listing) {
  const std::uint64_t method = listing.member.method;
  // The local header has extra fields of its own. Its name is the only check on the directory's.
  const zip::Member local = read_at<zip::LocalHeader>(file, listing.header_offset).member;
  const std::uint64_t name_offset = listing.header_offset + sizeof(zip::LocalHeader);
  require(read_at(file, name_offset, local.name_size) == listing.name);

  Extent extent{.offset = name_offset + local.name_size + local.extra_size,
                .size = listing.size,
                .crc = static_cast<std::uint32_t>(listing.member.crc)};
  require(lies_in(file, extent.offset, listing.stored_size));
  if ((listing.member.flags & zip::encrypted_flag) != 0) {
    fail(ErrorCode::unsupported, "it is encrypted");
  }
  if (method != zip::stored && method != zip::deflated) {
    fail(ErrorCode::unsupported, "it is compressed by ZIP method {}; save it stored or deflated",
         method);
  }
  if (method == zip::deflated) extent.deflated_size = listing.stored_size;
  if (method == zip::deflated ? listing.size > listing.stored_size * max_deflate_ratio
                              : listing.size != listing.stored_size) {
    fail(ErrorCode::format, "it claims {} bytes, which its {} in the archive cannot hold",
         listing.size, listing.stored_size);
  }
  return extent;
}

/// A name that could not be saved again is refused now, before any work is built on it.
void check_name(std::string_view name) {
  if (name.size() > max_npz_name_size) {
    fail(ErrorCode::format, "a name in a .npz file has at most {} bytes", max_npz_name_size);
  }
  if (!is_utf8(name)) {
    fail(ErrorCode::unsupported,
         "its name is not UTF-8; zip the arrays with a tool that writes that");
  }
}

bool starts_npy(const InputFile& file, const Extent& extent) {
  return extent.size >= npy_magic.size() &&
         ExtentReader(file, extent).read_text(npy_magic.size()) == npy_magic;
}

/// Adds a member as a tensor or, if it is sound but none to Tenon, with the reason.
void index_member(const InputFile& file, const Listing& listing, Index& index) {
  std::string_view name = listing.name;
  const bool has_suffix = name.ends_with(npy_suffix);
  if (has_suffix) name.remove_suffix(npy_suffix.size());
  const auto set_aside = [&](const char* reason, ErrorCode code) {
    index.unreadable.push_back(
        {is_utf8(name) ? std::string(name) : core::escaped(name), reason, code});
  };
  in_tensor(name, [&] {
    try {
      const Extent extent = locate(file, listing);
      check_name(name);
      if (has_suffix || starts_npy(file, extent)) {
        index_npy(file, extent, std::string(name), index);
      } else {
        set_aside("it is not a .npy array", ErrorCode::format);
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::dtype && error.code() != ErrorCode::unsupported) throw;
      const bool is_array = has_suffix || error.code() == ErrorCode::dtype;
      set_aside(error.what(), is_array ? error.code() : ErrorCode::format);
    }
  });
}

/// An archive of other things alone is no .npz file.
void require_an_array(const Index& index) {
  const auto is_other = [](const UnreadableMember& x) { return x.code == ErrorCode::format; };
  const auto& members = index.unreadable;
  if (!index.entries.empty() || members.empty() || !std::ranges::all_of(members, is_other)) return;
  const auto is_pickle = [](const UnreadableMember& x) { return x.name.ends_with("/data.pkl"); };
  if (std::ranges::any_of(members, is_pickle)) {
    fail(ErrorCode::format,
         "it is a PyTorch checkpoint, which is a pickle; save it as safetensors");
  }
  fail(ErrorCode::format, "the ZIP archive has no array: member {}: {}", quote(members[0].name),
       members[0].reason);
}

}  // namespace

Index index_npz(const InputFile& file) {
  const zip::End64 end = read_end(file);
  require_few_enough(end.count, "members");
  require_small_enough(end.directory_size, "directory");
  const std::string directory = read_at(file, end.directory_offset, end.directory_size);

  Index index;
  std::uint64_t count = 0;
  std::uint64_t stored_bytes = 0;
  // Some writers let the count stop at 65535, so it is the directory's size that ends it.
  for (std::string_view rest = directory; !rest.empty();) {
    require_few_enough(++count, "members");
    const Listing listing = take_listing(rest);
    if (zip::is_clutter(listing.name)) continue;
    index_member(file, listing, index);
    // Members that share bytes could make a small file fill any memory.
    stored_bytes += listing.stored_size;
    if (stored_bytes > file.size()) fail(ErrorCode::format, "the archive's members overlap");
  }
  require(count >= end.count);
  require_an_array(index);
  return index;
}

}  // namespace tenon::io
