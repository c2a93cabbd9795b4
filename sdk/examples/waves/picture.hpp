// Drawing square maps side by side as an SVG.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <ostream>
#include <span>
#include <vector>

namespace waves {

struct Map {
  const char* title;
  std::span<const float> values;
};

/// Values above `neutral` are red and those below it blue, on the scale of the first map.
inline void draw(std::ostream& out, std::int64_t side, float neutral,
                 const std::vector<Map>& maps) {
  constexpr int gap = 4;
  constexpr int shades = 12;
  const auto [least, most] = std::ranges::minmax(maps.front().values);
  const float range = std::max(most - neutral, neutral - least);
  const std::int64_t width = gap + (std::ssize(maps) * (side + gap));
  out << R"(<svg xmlns="http://www.w3.org/2000/svg" width=")" << 4 * width << R"(" viewBox="0 0 )"
      << width << ' ' << side + (3 * gap)
      << R"(" font-family="sans-serif" font-size="4" shape-rendering="crispEdges">)"
      << R"(<rect width="100%" height="100%" fill="white"/>)" << '\n';
  for (std::int64_t left = gap; const auto& [title, values] : maps) {
    out << R"x(<g transform="translate()x" << left << ' ' << 2 * gap << R"x()"><text y="-2">)x"
        << title << "</text>\n";
    const auto shade_at = [&, own = values](std::int64_t i) {
      return std::lround(
          std::clamp((own[static_cast<std::size_t>(i)] - neutral) / range, -1.0F, 1.0F) * shades);
    };
    // One path for each shade.
    for (long shade = -shades; shade <= shades; ++shade) {
      if (shade == 0) continue;
      out << R"(<path fill=")" << (shade > 0 ? "#c0392b" : "#2166ac") << R"(" opacity=")"
          << static_cast<float>(std::abs(shade)) / shades << R"(" d=")";
      for (std::int64_t i = 0; i < side * side; ++i) {
        if (shade_at(i) == shade) out << 'M' << i % side << ' ' << i / side << "h1v1h-1z";
      }
      out << "\"/>\n";
    }
    out << R"(<rect width=")" << side << R"(" height=")" << side
        << R"(" fill="none" stroke="#888" stroke-width="0.25"/></g>)" << '\n';
    left += side + gap;
  }
  out << "</svg>\n";
}

}  // namespace waves
