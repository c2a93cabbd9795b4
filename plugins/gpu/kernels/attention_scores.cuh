// Which keys a query sees, and its scores for them.
#pragma once

#include "dialect/dialect.cuh"
#include "kernels/attention_parameters.cuh"

namespace tenon::gpu {

using AttentionOffsets = Offsets<AttentionOperand::count + 1, int64>;

/// For one matrix of the batch.
class Sight {
 public:
  Sight() = default;
  TENON_DEVICE Sight(const Attention& job, const AttentionOffsets& offsets)
      : mask_offset_(offsets[AttentionOperand::mask]) {
    const auto integer = [&](int name, const Encoding& encoding, int64 otherwise) {
      if (job.operands[name].data == nullptr) return otherwise;
      const uint64 bits = encoding.read(job.operands[name].data + offsets[name]);
      const int64 number =
          encoding.bytes == 4 ? static_cast<int32>(bits) : static_cast<int64>(bits);
      const int64 above = number < -job.queries ? -job.queries : number;
      return above < job.keys ? above : job.keys;
    };
    keys_ = integer(AttentionOperand::key_length, job.length_encoding, job.keys);
    lead_ = job.is_causal != 0 ? integer(AttentionOperand::causal_offset, job.offset_encoding, 0)
                               : job.keys;
  }

  /// But for the mask, it sees the keys before this one, which may be negative.
  [[nodiscard]] TENON_DEVICE int64 end_for(int64 query) const {
    return query + lead_ < keys_ ? query + lead_ + 1 : keys_;
  }
  /// No earlier query sees this key, or a later one.
  [[nodiscard]] TENON_DEVICE int64 first_query_for(int64 key) const {
    return key > lead_ ? key - lead_ : 0;
  }

  /// For a pair that only the mask could hide: whether that shows it. It may add to the score.
  template <class Number>
  [[nodiscard]] TENON_DEVICE bool apply_mask(const Attention& job, int64 query, int64 key,
                                             Number& score) const {
    const AttentionOperand& mask = job.operands[AttentionOperand::mask];
    const Encoding& encoding = job.mask_encoding;
    const uint64 bits = encoding.read(
        mask.data + (mask_offset_ + query * mask.row_stride + key * mask.column_stride));
    if (encoding.kind == Encoding::boolean) return bits != 0;
    Number addend = cast<Number>(bfloat16{static_cast<uint16>(bits)});
    if (encoding.infinity == 0x7C00) addend = cast<Number>(float16{static_cast<uint16>(bits)});
    if (encoding.bytes == 4) addend = bit_cast<float>(static_cast<uint32>(bits));
    if (encoding.bytes == 8) addend = static_cast<Number>(bit_cast<double>(bits));
    score += addend;
    return addend != -infinity<Number>();
  }

 private:
  int64 mask_offset_;
  int64 keys_;
  /// How far past its own position a query sees.
  int64 lead_;
};

TENON_DEVICE bool has_mask(const Attention& job) {
  return job.operands[AttentionOperand::mask].data != nullptr;
}

/// What is taken from scores before exp, given their largest.
template <class Number>
TENON_DEVICE Number reference_for(Number peak) {
  return peak == -infinity<Number>() ? 0 : peak;
}

/// A query that sees no key gives zeros.
template <class Number>
TENON_DEVICE Number share_of(Number total) {
  return total == 0 ? 0 : 1 / total;
}

}  // namespace tenon::gpu
