// An MFMA as matrix_cores.py describes it, and what each lane gives to one.
#pragma once

#include "emulator.h"
#include "number_formats.h"

namespace kernelbench {

// `blocks` independent products, each of `size` x `depth` by `depth` x `size`.
struct Mfma {
  uint32_t size, depth, blocks;
  Format a, b, accumulator;
  uint32_t cbsz, abid, blgp;
  // Which byte of each scale's register is used.
  uint32_t a_scale_byte, b_scale_byte;
  uint32_t is_f8f6f4;
  // Where the operands lie in a share. Zero for a C that is in D's place, and for no scale.
  uint32_t a_offset, b_offset, c_offset, a_scale_offset, b_scale_offset;
  uint32_t share_bytes;
};

// One lane's part in an MFMA. Its operands follow it.
struct Share {
  const Mfma* mfma;
  void* d;

  const uint8_t* at(uint32_t offset) const {
    return reinterpret_cast<const uint8_t*>(this) + offset;
  }
};

using Shares = const Share* [kWaveSize];

void execute(const Mfma& mfma, const Shares& shares);

}  // namespace kernelbench
