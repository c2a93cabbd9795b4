// Finding tensors by name, in a list that changes and that threads share.
#include <thread>

#include "fixture.hpp"
#include "support/capped.hpp"

namespace tenon::test {
namespace {

class NamedTensorsTest : public FileTest {
 protected:
  [[nodiscard]] NamedTensors numbered(int count) const {
    NamedTensors list;
    for (int i = 0; i < count; ++i) list.push_back({std::to_string(i), runtime.full({}, i)});
    return list;
  }
};

/// A name that counts how often it is compared.
struct CountedName : std::string {
  friend bool operator==(const CountedName& a, const std::string& b) {
    ++comparisons;
    return a.compare(b) == 0;
  }
  static inline std::size_t comparisons = 0;
};

void count_comparisons() {
  struct Member {
    CountedName name;
  };
  constexpr std::size_t count = 50'000;
  std::vector<Member> list;
  const detail::NameIndex index;
  for (std::size_t i = 0; i < count; ++i) {
    list.push_back({{std::to_string(i)}});
    ASSERT_EQ(index.find(list, std::to_string(i)), i);
  }
  std::ranges::reverse(list);
  for (std::size_t i = 0; i < count; ++i) {
    ASSERT_EQ(index.find(list, std::to_string(i)), count - 1 - i);
  }
  EXPECT_GT(CountedName::comparisons, count);
  EXPECT_LT(CountedName::comparisons, 20 * count);
}

TEST(NameIndex, ComparesAFewNamesForEachLookupAlsoWhileTheListGrows) {
  EXPECT_IN_NEW_PROCESS(1, count_comparisons);
}

TEST_F(NamedTensorsTest, LookupsFollowEveryChangeAndCopiesGoTheirOwnWay) {
  NamedTensors list = numbered(100);
  list.push_back({"7", runtime.full({}, -1)});
  EXPECT_EQ(list.at("7").item<int>(), 7);
  NamedTensors other = list;
  list[50].name = "renamed";
  list.erase(list.begin());
  list.resize(60);
  EXPECT_EQ(list.at("renamed").item<int>(), 50);
  EXPECT_EQ(list.at("60").item<int>(), 60);
  for (const char* gone : {"0", "50", "99"}) {
    EXPECT_ERROR(list.at(gone), not_found, gone);
    EXPECT_EQ(other.at(gone).item<int>(), std::stoi(gone));
  }
  other = list;
  EXPECT_EQ(other.at("renamed").item<int>(), 50);
  const NamedTensors built{{{"a", list.at("1")}}};
  EXPECT_EQ(built.at("a").item<int>(), 1);
}

TEST_F(NamedTensorsTest, ThreadsMayLookUpAtOnce) {
  NamedTensors list = numbered(2000);
  for (int round = 0; round < 3; ++round) {
    std::ranges::reverse(list);
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&] {
        for (const auto& [name, tensor] : list) EXPECT_EQ(list.at(name).raw(), tensor.raw());
      });
    }
  }
}

}  // namespace
}  // namespace tenon::test
