// What the host hands to the scan kernel.
#pragma once

#include "kernels/strides.cuh"

namespace tenon::gpu {

constexpr int scan_threads = 256;

/// How the threads share the accesses to one operand's tile, so that neighbours touch neighbours.
/// Each starts at a place that its number gives, and then steps along either lines or terms.
template <class Index>
struct ScanWalk {
  /// Between the terms of a line, in bytes.
  Index stride;
  /// Whether the low bits of a thread's number give its term and the others its line, or vice
  /// versa.
  bool along;
  int32 low_bits;
  /// One of these is zero.
  int32 line_step;
  int32 term_step;
};

/// A block takes a tile of some lines by a span of their terms, and moves it on round by round.
template <class Index>
struct ScanPass {
  const void* input;
  /// Where the total of the first term goes.
  void* output;
  /// With several segments, each one's own total, as an array [line][segment].
  void* totals;

  Index lines;
  Index length;
  /// How many blocks it takes to cover the lines.
  Divisor<Index> tiles;
  /// How many blocks share the same lines, and how many terms each takes: whole spans.
  Index segments;
  Index segment_length;
  int32 span_bits;
  /// Whether this pass fills `totals`, and not the output.
  bool finds_totals;
  /// Whether the total of nothing goes before each line.
  bool includes_initial;

  ScanWalk<Index> reading;
  ScanWalk<Index> writing;
  Strides<2, Index> kept;
};

}  // namespace tenon::gpu
