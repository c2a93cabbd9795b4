// A stable merge sort of rows, and a binary search. A block sorts a tile in shared memory; longer
// rows then double their sorted runs in each pass. Merges are shared out along the merge path
// (Odeh, Green, Mwassi, Shmueli and Birk), so all threads have equal work whatever the keys are.
#pragma once

#include "kernels/keys.cuh"
#include "kernels/sorting_parameters.cuh"

namespace tenon::gpu {

/// How many of the first `count` keys in the merge of two runs come from the first, which wins
/// ties.
template <class Index, class First, class Second>
TENON_DEVICE Index merge_split(Index count, Index first_size, Index second_size, const First& first,
                               const Second& second) {
  Index low = count > second_size ? count - second_size : 0;
  Index high = count < first_size ? count : first_size;
  while (low < high) {
    const Index middle = low + (high - low) / 2;
    if (second(count - 1 - middle) < first(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/// Shared memory for a tile. Its gaps put the neighbouring items of a warp's threads in different
/// banks.
template <class T>
struct SortSlots {
  static constexpr int period = sizeof(T) >= 8 ? 128 / sizeof(T) : 32;

  T values[sort_tile + sort_tile / period + 1];

  /// The slot past the last exists too.
  TENON_DEVICE T& operator[](int slot) { return values[slot + static_cast<uint32>(slot) / period]; }
};

/// A thread's consecutive keys.
template <class Key>
struct SortItems {
  Key keys[sort_items];
  /// The slots that they came from.
  int origins[sort_items];

  /// Exchanges only neighbours, which keeps it stable.
  TENON_DEVICE void sort() {
    TENON_UNROLL
    for (int round = 0; round < sort_items; ++round) {
      TENON_UNROLL
      for (int i = round % 2; i + 1 < sort_items; i += 2) {
        const bool exchange = keys[i + 1] < keys[i];
        const Key key = keys[i];
        const int origin = origins[i];
        keys[i] = exchange ? keys[i + 1] : key;
        origins[i] = exchange ? origins[i + 1] : origin;
        keys[i + 1] = exchange ? key : keys[i + 1];
        origins[i + 1] = exchange ? origin : origins[i + 1];
      }
    }
  }

  /// Becomes this thread's share of the merge of the slots from `begin` to `middle` with those from
  /// there to `end`.
  TENON_DEVICE void merge(SortSlots<Key>& tile, int begin, int middle, int end) {
    const int count = thread_index() * sort_items - begin;
    const int split = merge_split(
        count, middle - begin, end - middle, [&](int i) { return tile[begin + i]; },
        [&](int i) { return tile[middle + i]; });
    int first = begin + split;
    int second = middle + count - split;
    Key first_key = tile[first];
    Key second_key = tile[second];
    TENON_UNROLL
    for (int i = 0; i < sort_items; ++i) {
      const bool takes_second = first == middle || (second < end && second_key < first_key);
      keys[i] = takes_second ? second_key : first_key;
      origins[i] = takes_second ? second++ : first++;
      const Key next = tile[origins[i] + 1];
      first_key = takes_second ? first_key : next;
      second_key = takes_second ? next : second_key;
    }
  }

  /// Waits until the block has read the tile, and then until it has written it.
  TENON_DEVICE void store(SortSlots<Key>& tile, SortSlots<uint16>& tile_origins) const {
    barrier();
    TENON_UNROLL
    for (int i = 0; i < sort_items; ++i) {
      tile[thread_index() * sort_items + i] = keys[i];
      tile_origins[thread_index() * sort_items + i] = static_cast<uint16>(origins[i]);
    }
    barrier();
  }
};

/// Where a tile starts.
struct TileStart {
  int64 row;
  int64 position;

  TENON_DEVICE TileStart(const SortPass& pass, int64 tile) {
    const int64 quotient = pass.tiles_per_row.quotient(tile);
    row = quotient * (sort_tile >> pass.span_bits);
    position = (tile - quotient * pass.tiles_per_row.value) * sort_tile;
  }
};

template <class Key>
TENON_DEVICE Key sort_key(const SortPass& pass, int64 row, int64 position) {
  if (pass.source.keys != nullptr) {
    return static_cast<const Key*>(pass.source.keys)[row * pass.length + position];
  }
  const char* const address = pass.x + pass.rows.offsets(row)[0] + position * pass.x_step;
  if constexpr (!is_same<Key, WideKey>) {
    if (pass.indexed.fault != nullptr) {
      return static_cast<Key>(place_of(pass.encoding, pass.encoding.read(address), pass.indexed));
    }
  }
  const Key key = key_at<Key>(pass.encoding, address);
  return pass.descending != 0 ? ~key : key;
}

/// Writes what belongs at `rank` in a row.
template <class Key, class Position>
TENON_DEVICE void deliver_sorted(const SortPass& pass, int64 row, int64 rank, Key key,
                                 Position position) {
  if (pass.delivery == SortPass::keyed_rows) {
    static_cast<Key*>(pass.target.keys)[row * pass.target_length + rank] = key;
    static_cast<Position*>(pass.target.positions)[row * pass.target_length + rank] = position;
    return;
  }
  const auto offsets = pass.rows.offsets(row);
  char* const target = pass.result + offsets[1] + rank * pass.result_step;
  if (pass.delivery == SortPass::positions) {
    *reinterpret_cast<int64*>(target) = position;
    return;
  }
  // A key has lost the sign of a zero and the bits of a NaN.
  const Encoding& encoding = pass.encoding;
  const char* const source = pass.x + offsets[0] + position * pass.x_step;
  const uint64 bits = encoding.read(source);
  encoding.write(target, encoding.kind == Encoding::boolean && bits != 0 ? 1 : bits);
  if (sizeof(Key) >= 8 && encoding.kind == Encoding::complex_pair) {
    encoding.write(target + encoding.bytes, encoding.read(source + encoding.bytes));
  }
}

/// The first pass of a sort, and each of a selection. Spare slots get the largest key and come
/// last, so they stay last.
template <int key_bytes, class Position>
TENON_DEVICE void sort_tiles(const SortPass& pass) {
  using Key = KeyOf<key_bytes>;
  TENON_SHARED SortSlots<Key> keys;
  TENON_SHARED SortSlots<uint16> origins;
  const int span = 1 << pass.span_bits;
  const int own = thread_index() * sort_items;

  for (int64 tile = block_index(); tile < pass.tile_count; tile += block_count()) {
    const TileStart start(pass, tile);
    const auto row_of = [&](int slot) { return start.row + (slot >> pass.span_bits); };
    const auto position_of = [&](int slot) { return start.position + (slot & (span - 1)); };
    const auto is_used = [&](int slot) {
      return row_of(slot) < pass.row_count && position_of(slot) < pass.length;
    };
    // A thread fills the very slots that it has delivered from, so no barrier parts two tiles.
    for (int slot = thread_index(); slot < sort_tile; slot += sort_threads) {
      keys[slot] = is_used(slot) ? sort_key<Key>(pass, row_of(slot), position_of(slot)) : ~Key{};
    }
    barrier();

    SortItems<Key> items;
    TENON_UNROLL
    for (int i = 0; i < sort_items; ++i) {
      items.keys[i] = keys[own + i];
      items.origins[i] = own + i;
    }
    items.sort();
    items.store(keys, origins);
    for (int run = sort_items; run < span; run *= 2) {
      const int begin = own & -(2 * run);
      items.merge(keys, begin, begin + run, begin + 2 * run);
      TENON_UNROLL
      for (int& origin : items.origins) origin = origins[origin];
      items.store(keys, origins);
    }

    for (int slot = thread_index(); slot < sort_tile; slot += sort_threads) {
      const int rank = slot & (span - 1);
      if (!is_used(slot) || rank >= pass.kept) continue;
      const int64 origin = position_of(origins[slot]);
      const auto* const positions = static_cast<const Position*>(pass.source.positions);
      deliver_sorted(pass, row_of(slot), start.position / sort_tile * pass.kept + rank, keys[slot],
                     positions != nullptr ? positions[row_of(slot) * pass.length + origin]
                                          : static_cast<Position>(origin));
    }
  }
}

/// The two runs of whose merge a tile is a part.
struct RunPair {
  /// In the keyed rows.
  int64 begin;
  int64 first_size;
  int64 second_size;
  /// The keys of the merge that come before the tile.
  int64 before;

  TENON_DEVICE RunPair(const SortPass& pass, const TileStart& start) {
    before = start.position & (2 * pass.run - 1);
    const int64 rest = pass.length - (start.position - before);
    begin = (start.row + 1) * pass.length - rest;
    first_size = rest < pass.run ? rest : pass.run;
    second_size = rest < 2 * pass.run ? rest - first_size : pass.run;
  }
};

/// A thread for each tile, since a block would idle through a search of its own.
template <int key_bytes>
TENON_DEVICE void split_runs(const SortPass& pass) {
  for (int64 tile = block_index() * sort_threads + thread_index(); tile < pass.tile_count;
       tile += block_count() * sort_threads) {
    const RunPair runs(pass, TileStart(pass, tile));
    const auto* const keys = static_cast<const KeyOf<key_bytes>*>(pass.source.keys) + runs.begin;
    pass.splits[tile] = merge_split(
        runs.before, runs.first_size, runs.second_size, [&](int64 i) { return keys[i]; },
        [&](int64 i) { return keys[runs.first_size + i]; });
  }
}

template <int key_bytes, class Position>
TENON_DEVICE void merge_runs(const SortPass& pass) {
  using Key = KeyOf<key_bytes>;
  TENON_SHARED SortSlots<Key> keys;
  TENON_SHARED SortSlots<uint16> origins;

  for (int64 tile = block_index(); tile < pass.tile_count; tile += block_count()) {
    const TileStart start(pass, tile);
    const RunPair runs(pass, start);
    const int64 rest = runs.first_size + runs.second_size - runs.before;
    const int count = rest < sort_tile ? static_cast<int>(rest) : sort_tile;
    const int64 split = pass.splits[tile];
    const auto middle =
        static_cast<int>((rest == count ? runs.first_size : pass.splits[tile + 1]) - split);
    const int64 first = runs.begin + split;
    const int64 second = runs.begin + runs.first_size + runs.before - split;
    const auto source_of = [&](int slot) {
      return slot + (slot < middle ? first : second - middle);
    };

    TENON_UNROLL
    for (int i = 0; i < sort_items; ++i) {
      const int slot = i * sort_threads + thread_index();
      keys[slot] =
          slot < count ? static_cast<const Key*>(pass.source.keys)[source_of(slot)] : ~Key{};
    }
    barrier();
    SortItems<Key> items;
    items.merge(keys, 0, middle, sort_tile);
    items.store(keys, origins);

    // All reads are under way before the first write waits for one.
    Position positions[sort_items];
    TENON_UNROLL
    for (int i = 0; i < sort_items; ++i) {
      const int slot = i * sort_threads + thread_index();
      if (slot >= count) continue;
      positions[i] = static_cast<const Position*>(pass.source.positions)[source_of(origins[slot])];
    }
    TENON_UNROLL
    for (int i = 0; i < sort_items; ++i) {
      const int slot = i * sort_threads + thread_index();
      if (slot >= count) continue;
      deliver_sorted(pass, start.row, start.position + slot, keys[slot], positions[i]);
    }
  }
}

template <int key_bytes>
TENON_DEVICE void search_sorted(const Search& search) {
  using Key = KeyOf<key_bytes>;
  for (int64 item = block_index() * sort_threads + thread_index(); item < search.count;
       item += block_count() * sort_threads) {
    const auto offsets = search.strides.offsets(item);
    const Key key = key_at<Key>(search.encoding, search.values + offsets[0]);
    int64 found = 0;
    for (int64 rest = search.length; rest > 0; rest /= 2) {
      const int64 next = found + rest - rest / 2;
      const Key probe = key_at<Key>(search.encoding, search.sorted + (next - 1) * search.step);
      if (search.from_right != 0 ? !(key < probe) : probe < key) found = next;
    }
    at<int64>(search.result, offsets[1]) = found;
  }
}

}  // namespace tenon::gpu
