// A checkpoint in shards: safetensors files, and a JSON index that says which has each tensor.
#pragma once

#include <deque>
#include <string>

#include "io/index.hpp"
#include "io/input_file.hpp"

namespace tenon::io {

/// For a folder, the path of the checkpoint in it. Any other path is returned as it is.
std::string checkpoint_path(const std::string& path);

/// Whether it is JSON, and so no file of tensors but perhaps an index.
bool is_json(const InputFile& file);

/// Opens the shards that an index names, which it appends to `files`, and joins their contents.
Index index_shards(const InputFile& index_file, std::deque<InputFile>& files);

/// If the index is that of the first of several GGUF files, adds the others' tensors, and those
/// files.
void add_gguf_splits(Index& index, std::deque<InputFile>& files);

}  // namespace tenon::io
