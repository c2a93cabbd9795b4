// Products with 16-bit and with encoded weights.
#pragma once

namespace tenon::bench {

void add_narrow();

}  // namespace tenon::bench
