// A checkpoint in shards: safetensors files with a JSON index, or numbered GGUF files.
#include "io/shards.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "config/document.hpp"
#include "io/contents.hpp"
#include "io/errors.hpp"

namespace tenon::io {
namespace {

constexpr std::size_t max_shards = 10'000;
constexpr std::size_t max_shard_name_size = 4'095;

/// What an index says.
struct WeightMap {
  /// The number of tensors that each shard is to have.
  std::map<std::string, std::size_t> shards;
  /// For each tensor, a key of `shards`.
  std::unordered_map<std::string, const std::string*> shard_of;
};

/// Links are followed wherever they lead: a cache keeps the files elsewhere, and an index makes
/// none.
std::string read_shard_name(const config::Place& place) {
  if (place.text().size() > max_shard_name_size) {
    place.fail(core::text("a shard's name has at most {} bytes", max_shard_name_size));
  }
  const std::filesystem::path path = place.text();
  core::Names parts;
  for (const std::filesystem::path& part : path) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  if (parts.empty() || path.is_absolute() || std::ranges::count(parts, "..") != 0) {
    place.expected("the name of a file inside the index's folder");
  }
  return core::join(parts, "/");
}

WeightMap read_weight_map(const InputFile& file) try {
  require_small_enough(file.size(), "index");
  const config::Document document(file.read_text(0, file.size()), max_entries);
  const nlohmann::json& root = document.root().value();
  if (!root.contains("weight_map")) {
    fail(ErrorCode::format, R"(it is JSON, but no index of a checkpoint: it has no "weight_map")");
  }
  WeightMap map;
  for (const auto& [name, place] : config::Place(root["weight_map"], "/weight_map").members()) {
    auto& [shard, count] = *map.shards.try_emplace(read_shard_name(place)).first;
    if (map.shards.size() > max_shards) {
      fail(ErrorCode::format, "there are more shards than the limit of {}", max_shards);
    }
    ++count;
    map.shard_of.emplace(name, &shard);
  }
  return map;
} catch (const Error& error) {
  // The strict reader of JSON is that of configs, and blames one.
  if (error.code() != ErrorCode::config) throw;
  throw Error(ErrorCode::format, error.what());
}

Index index_shard(const InputFile& file) {
  const FileFormat format = recognise(file);
  // A PyTorch checkpoint is refused here, in words of its own.
  Index index = make_index(file, format);
  if (format != FileFormat::safetensors) fail(ErrorCode::format, "it is not a safetensors file");
  return index;
}

/// Adds up the shards' contents.
class ShardJoiner {
 public:
  explicit ShardJoiner(const WeightMap& map) : map_(map) {}

  /// `shard` is a key of the map.
  void add(const std::string& shard, Index part) {
    // A tensor that the index does not list is kept. One that it puts elsewhere is a stale copy.
    std::unordered_set<std::string_view> found;
    const auto belongs = [&](const std::string& name) {
      const auto listed = map_.shard_of.find(name);
      if (listed == map_.shard_of.end()) return true;
      if (listed->second == &shard) found.insert(listed->first);
      return listed->second == &shard;
    };
    for (std::size_t i = 0; i < part.entries.size(); ++i) {
      if (!belongs(part.entries[i].name)) continue;
      whole_.entries.push_back(std::move(part.entries[i]));
      whole_.placements.push_back(part.placements[i]);
    }
    for (UnreadableMember& member : part.unreadable) {
      if (belongs(member.name)) whole_.unreadable.push_back(std::move(member));
    }
    require_few_enough(whole_.entries.size() + whole_.unreadable.size(), "tensors");
    if (found.size() != map_.shards.at(shard)) {
      for (const auto& [name, place] : map_.shard_of) {
        if (place != &shard || found.contains(name)) continue;
        fail(ErrorCode::format, "it lacks the tensor {}, which the index lists in it", quote(name));
      }
    }
    add_metadata(shard, part.metadata);
  }

  [[nodiscard]] Index finish() && { return std::move(whole_); }

 private:
  /// Shards mostly repeat one another. A value that differs is kept under "SHARD:KEY".
  void add_metadata(const std::string& shard, std::vector<MetadataItem>& items) {
    for (MetadataItem& item : items) {
      const auto [first, is_new] = keys_.try_emplace(item.key, whole_.metadata.size());
      if (!is_new && whole_.metadata[first->second].value == item.value) continue;
      if (!is_new) item.key = shard + ':' + item.key;
      metadata_bytes_ += item.key.size() + item.value.size();
      require_small_enough(metadata_bytes_, "shards' metadata");
      require_few_enough(whole_.metadata.size() + 1, "items of metadata");
      whole_.metadata.push_back(std::move(item));
    }
  }

  const WeightMap& map_;
  Index whole_;
  std::unordered_map<std::string, std::size_t> keys_;
  std::uint64_t metadata_bytes_ = 0;
};

}  // namespace

std::string checkpoint_path(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_directory(path, error)) return path;
  // In this order, as in Hugging Face's transformers.
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    // Without memory, libstdc++ 12 crashes as it appends to an fs::path that ends with a slash.
    std::string file = path + (path.ends_with('/') ? "" : "/") + name;
    if (fs::symlink_status(file, error).type() != fs::file_type::not_found) return file;
  }
  fail(ErrorCode::io,
       "Is a directory, with neither model.safetensors nor model.safetensors.index.json; name a "
       "file in it");
}

bool is_json(const InputFile& file) {
  constexpr std::uint64_t looked_at = 64;
  const std::string text = file.read_text(0, std::min(file.size(), looked_at));
  std::string_view start = text;
  // The start of a safetensors file can pass for any text, but for its zeros.
  const bool is_binary = start.substr(0, sizeof(U64)).find('\0') != std::string_view::npos;
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  const bool is_blank = start.empty() && text.size() == looked_at;
  const bool has_comment = start.starts_with("//") || start.starts_with("/*");
  if (!is_binary && (start.starts_with('{') || has_comment || is_blank)) return true;
  // Other text under such a name, also in UTF-16, is best refused by the parser of JSON.
  const bool has_mark = start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF");
  const bool is_pointer = start.starts_with(lfs_pointer);
  return (has_mark || (!is_binary && !is_pointer)) && extension_of(file.path()) == ".json";
}

void add_gguf_splits(Index& index, std::deque<InputFile>& files) {
  const auto item = std::ranges::find(index.metadata, "split.count", &MetadataItem::key);
  if (item == index.metadata.end() || item->value == "0" || item->value == "1") return;
  const std::string count = item->value;
  const auto suffix = [&](std::size_t number) {
    return core::text("-{:05}-of-{:0>5}.gguf", number, count);
  };
  const std::string first = files.front().path();
  if (count.size() > 4 || count.find_first_not_of("0123456789") != std::string::npos ||
      !first.ends_with(suffix(1))) {
    fail(ErrorCode::format, "it is one of {} files of a model; open the one whose name ends in {}",
         quote(count), quote(suffix(1)));
  }
  for (std::size_t number = 2; number <= std::strtoul(count.c_str(), nullptr, 10); ++number) {
    const std::string path = first.substr(0, first.size() - suffix(1).size()) + suffix(number);
    in_file(path.substr(path.rfind('/') + 1), [&] {
      const InputFile& file = files.emplace_back(path);
      if (recognise(file) != FileFormat::gguf) fail(ErrorCode::format, "it is not a GGUF file");
      Index part = index_gguf(file);
      for (Placement& placement : part.placements) placement.file = files.size() - 1;
      std::ranges::move(part.entries, std::back_inserter(index.entries));
      std::ranges::move(part.placements, std::back_inserter(index.placements));
      std::ranges::move(part.unreadable, std::back_inserter(index.unreadable));
      require_few_enough(index.entries.size() + index.unreadable.size(), "tensors");
    });
  }
}

Index index_shards(const InputFile& index_file, std::deque<InputFile>& files) {
  const WeightMap map = read_weight_map(index_file);
  const std::string folder = index_file.path().substr(0, index_file.path().rfind('/') + 1);
  ShardJoiner joiner(map);
  for (const auto& shard : map.shards) {
    const std::string& name = shard.first;
    in_file("shard " + quote(name), [&] {
      Index part = index_shard(files.emplace_back(folder + name));
      for (Placement& placement : part.placements) placement.file = files.size() - 1;
      joiner.add(name, std::move(part));
    });
  }
  return std::move(joiner).finish();
}

}  // namespace tenon::io
