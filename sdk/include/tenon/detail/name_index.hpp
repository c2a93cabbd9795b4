// Finds the members of a list by name, though the list may change at any time between lookups.
#pragma once

#include <cstddef>
#include <string>
#include <tenon/detail/light.hpp>

namespace tenon::detail {

/// A hash table of positions that are only hints: each is checked against the list, and a name that
/// has none is searched for. Threads may look up at once, and none waits. A copy starts empty.
///
/// It uses the compiler's atomics, as <atomic> would slow the build of every host.
class NameIndex {
 public:
  NameIndex() = default;
  NameIndex(const NameIndex& /*other*/) noexcept {}
  NameIndex& operator=(const NameIndex& other) noexcept {
    if (this != &other) delete std::exchange(table_, nullptr);
    return *this;
  }
  ~NameIndex() { delete table_; }

  /// The position of the member with this name, or else the list's size.
  template <class List>
  std::size_t find(const List& list, const std::string& name) const {
    constexpr std::size_t short_list = 16;
    if (list.size() <= short_list) return search(list, name);
    std::size_t position = hinted(list, name);
    if (position != list.size()) return position;
    if (__atomic_exchange_n(&is_updating_, true, __ATOMIC_ACQUIRE)) return search(list, name);
    const Owner<bool> updating(&is_updating_,
                               [](bool* flag) { __atomic_store_n(flag, false, __ATOMIC_RELEASE); });
    add_new_members(list);
    position = hinted(list, name);
    if (position != list.size()) return position;
    position = search(list, name);
    if (position != list.size()) {
      // Members have moved or been renamed.
      table_->clear();
      add_new_members(list);
    }
    return position;
  }

 private:
  struct Table {
    Table(std::size_t size, Table* replaced) : slots(size), older(replaced) {}
    Table(const Table&) = delete;
    Table& operator=(const Table&) = delete;
    ~Table() { delete older; }

    void clear() {
      count = 0;
      for (std::size_t i = 0; i < slots.size(); ++i) {
        __atomic_store_n(slots.data() + i, 0, __ATOMIC_RELAXED);
      }
    }

    /// The slot with the name's position, or the free one where that belongs, and what it held.
    template <class List>
    [[nodiscard]] std::pair<std::size_t*, std::size_t> probe(const List& list,
                                                             const std::string& name) const {
      for (std::size_t i = std::hash<std::string>()(name);; ++i) {
        std::size_t* slot = slots.data() + (i & (slots.size() - 1));
        const std::size_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (held == 0 || (held <= list.size() && list[held - 1].name == name)) return {slot, held};
      }
    }

    /// Positions plus one, or 0. Their number is a power of two, and at least half are free.
    Array<std::size_t> slots;
    /// It is kept because another thread may still be reading it.
    Table* older;
    /// How many of the list's members have been added.
    std::size_t count = 0;
  };

  template <class List>
  static std::size_t search(const List& list, const std::string& name) {
    std::size_t position = 0;
    while (position < list.size() && list[position].name != name) ++position;
    return position;
  }

  template <class List>
  std::size_t hinted(const List& list, const std::string& name) const {
    const Table* table = __atomic_load_n(&table_, __ATOMIC_ACQUIRE);
    const std::size_t held = table != nullptr ? table->probe(list, name).second : 0;
    return held != 0 ? held - 1 : list.size();
  }

  template <class List>
  void add_new_members(const List& list) const {
    if (table_ == nullptr || table_->slots.size() < 2 * list.size()) {
      std::size_t size = 1;
      while (size < 2 * list.size()) size *= 2;
      __atomic_store_n(&table_, new Table(size, table_), __ATOMIC_RELEASE);
    }
    for (std::size_t& count = table_->count; count < list.size(); ++count) {
      const auto [slot, held] = table_->probe(list, list[count].name);
      if (held == 0) __atomic_store_n(slot, count + 1, __ATOMIC_RELAXED);
    }
  }

  mutable Table* table_ = nullptr;
  mutable bool is_updating_ = false;
};

}  // namespace tenon::detail
