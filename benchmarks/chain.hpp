// A long chain of ops on tiny tensors, whose time is that of the calls. Only Tenon runs it.
#pragma once

namespace tenon::bench {

/// Adds the compiled chain, and its peer under "eager_tenon/": the same chain op by op.
void add_chain();

}  // namespace tenon::bench
