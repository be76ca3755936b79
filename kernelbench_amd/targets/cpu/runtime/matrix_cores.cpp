// MFMA: D = A B + C, with each matrix spread over the lanes of a wave. The layouts are those of
// section 7.1.4 in AMD's CDNA3 ISA guide.
#include <algorithm>
#include <cstring>

#include "budget.h"
#include "number_formats.h"

namespace kernelbench {
namespace {

// One lane's share, as matrix_cores.py stores it. D replaces C.
struct Registers {
  char a[16];
  char b[16];
  char c[128];
};

struct Offer {
  Registers* registers;
  bool is_served;
};

struct Instruction {
  uint32_t size, depth, blocks;
  Format a, b, accumulator;
  uint32_t cbsz, abid, blgp;

  uint32_t inputs_per_lane() const { return size * depth * blocks / kWaveSize; }
  uint32_t outputs_per_lane() const { return size * size * blocks / kWaveSize; }
};

constexpr uint32_t kMaxInputsPerLane = 16, kMaxOutputsPerLane = 32;

template <class Stored, class Convert>
void read_items(const char* bytes, uint32_t count, double* items, Convert convert) {
  for (uint32_t item = 0; item < count; ++item) {
    Stored stored;
    std::memcpy(&stored, bytes + item * sizeof stored, sizeof stored);
    items[item * kWaveSize] = convert(stored);
  }
}

// Writes every 64th element of `items`, so that the lanes of one item lie side by side.
void unpack(Format format, const char* bytes, uint32_t count, double* items) {
  auto same = [](auto value) { return value; };
  switch (format) {
    case Format::kF64:
      return read_items<double>(bytes, count, items, same);
    case Format::kF32:
      return read_items<float>(bytes, count, items, same);
    case Format::kXf32:
      return read_items<uint32_t>(
          bytes, count, items, [](uint32_t bits) { return std::bit_cast<float>(bits & ~0x1FFFu); });
    case Format::kF16:
      return read_items<uint16_t>(bytes, count, items, from_f16);
    case Format::kBf16:
      return read_items<uint16_t>(bytes, count, items, from_bf16);
    case Format::kFp8:
      return read_items<uint8_t>(bytes, count, items,
                                 [](uint8_t bits) { return kFp8.decode(bits); });
    case Format::kBf8:
      return read_items<uint8_t>(bytes, count, items,
                                 [](uint8_t bits) { return kBf8.decode(bits); });
    case Format::kI32:
      return read_items<int32_t>(bytes, count, items, same);
    case Format::kI8:
      return read_items<int8_t>(bytes, count, items, same);
  }
}

void pack(Format format, const double* items, uint32_t count, char* bytes) {
  for (uint32_t item = 0; item < count; ++item) {
    auto put = [&](auto value) { std::memcpy(bytes + item * sizeof value, &value, sizeof value); };
    const double value = items[item * kWaveSize];
    if (format == Format::kF32) {
      put(float(value));
    } else if (format == Format::kI32) {
      put(uint32_t(int64_t(value)));
    } else {
      put(value);
    }
  }
}

// CBSZ groups the blocks by powers of two, and ABID picks the one whose A its group shares.
uint32_t source_of_a(const Instruction& mfma, uint32_t lane) {
  const uint32_t group_lanes = mfma.size << mfma.cbsz;
  return lane - lane % group_lanes + mfma.abid * mfma.size + lane % mfma.size;
}

uint32_t source_of_b(const Instruction& mfma, uint32_t lane) {
  if (mfma.blgp == 0 || mfma.a == Format::kF64) return lane;
  if (mfma.blgp < 3) return lane % 32 + 32 * (mfma.blgp - 1);
  if (mfma.blgp == 3) return (lane + 16) % kWaveSize;
  return lane % 16 + 16 * (mfma.blgp - 4);
}

void check_modifiers(const Instruction& mfma) {
  if (mfma.cbsz > 4 || 1u << mfma.cbsz > mfma.blocks || mfma.abid >> mfma.cbsz) {
    stop_as_unsupported("an MFMA whose cbsz or abid names a block that it does not have");
  }
  const bool has_blgp = mfma.blocks > 1 || mfma.a == Format::kF32 || mfma.a == Format::kF64;
  if (mfma.blgp > (has_blgp ? 7 : 0)) stop_as_unsupported("this blgp on this MFMA");
}

// By item, then by lane.
struct Matrices {
  double a[kMaxInputsPerLane][kWaveSize];
  double b[kMaxInputsPerLane][kWaveSize];
  double c[kMaxOutputsPerLane][kWaveSize];
};

// `Sum` is wider than the accumulator, which is rounded to once. So no order of summing that a card
// might use is more accurate.
template <uint32_t kSize, class Sum>
void multiply(const Instruction& mfma, Matrices& matrices) {
  // A lane holds this many consecutive rows of a column of D.
  const uint32_t height = mfma.accumulator == Format::kF64 ? 1 : 4;
  const uint32_t blocks_per_item = std::max(1u, kWaveSize * height / (kSize * kSize));
  const uint32_t groups_per_item = kWaveSize / blocks_per_item / kSize;
  const uint32_t items_per_block = kSize / groups_per_item;
  const uint32_t inputs_per_lane = mfma.inputs_per_lane();
  for (uint32_t block = 0; block < mfma.blocks; ++block) {
    for (uint32_t row = 0; row < kSize; ++row) {
      const uint32_t group = row / height;
      const uint32_t item = row % height + height * (group / groups_per_item) +
                            items_per_block * (block / blocks_per_item);
      // Only the 4x4x4 of f64 has several rows and several blocks in one item.
      const uint32_t slot = block % blocks_per_item + blocks_per_item * (group % groups_per_item);
      double* c = &matrices.c[item][kSize * slot];
      Sum sums[kSize];
      std::copy_n(c, kSize, sums);
      for (uint32_t lane = kSize * block; lane < kWaveSize; lane += kSize * mfma.blocks) {
        for (uint32_t k = 0; k < inputs_per_lane; ++k) {
          const Sum a = matrices.a[k][lane + row];
          const double* b = &matrices.b[k][lane];
#pragma unroll
          for (uint32_t column = 0; column < kSize; ++column) sums[column] += a * b[column];
        }
      }
      std::copy_n(sums, kSize, c);
    }
  }
}

// For f64, the bits of BLGP negate A, B and C.
void negate(const Instruction& mfma, Matrices& matrices) {
  for (uint32_t lane = 0; lane < kWaveSize; ++lane) {
    if (mfma.blgp & 1) matrices.a[0][lane] *= -1;
    if (mfma.blgp & 2) matrices.b[0][lane] *= -1;
    for (uint32_t item = 0; mfma.blgp & 4 && item < mfma.outputs_per_lane(); ++item) {
      matrices.c[item][lane] *= -1;
    }
  }
}

void execute(const Instruction& mfma, Registers* const (&lanes)[kWaveSize]) {
  static Matrices matrices;
  const uint32_t inputs = mfma.inputs_per_lane(), outputs = mfma.outputs_per_lane();
  for (uint32_t lane = 0; lane < kWaveSize; ++lane) {
    unpack(mfma.a, lanes[mfma.cbsz ? source_of_a(mfma, lane) : lane]->a, inputs,
           &matrices.a[0][lane]);
    unpack(mfma.b, lanes[source_of_b(mfma, lane)]->b, inputs, &matrices.b[0][lane]);
    unpack(mfma.accumulator, lanes[lane]->c, outputs, &matrices.c[0][lane]);
  }
  if (mfma.accumulator == Format::kF64) {
    negate(mfma, matrices);
    (mfma.size == 4 ? multiply<4, long double> : multiply<16, long double>)(mfma, matrices);
  } else if (mfma.size == 4) {
    multiply<4, double>(mfma, matrices);
  } else {
    (mfma.size == 16 ? multiply<16, double> : multiply<32, double>)(mfma, matrices);
  }
  for (uint32_t lane = 0; lane < kWaveSize; ++lane) {
    pack(mfma.accumulator, &matrices.c[0][lane], outputs, lanes[lane]->c);
  }
}

// The card ignores the execution mask, and reads all 64 lanes. One that a branch has switched off
// holds whatever the compiler left there. One past the end of the workgroup holds nothing of use.
void serve(const Instruction& mfma, const Exchange& offered) {
  check_modifiers(mfma);
  const uint32_t last_wave_lanes = running_launch->threads() % kWaveSize;
  if (~offered.active && offered.active != (uint64_t{1} << last_wave_lanes) - 1) {
    stop_as_unsupported("an MFMA that only some lanes of a wave reach");
  }
  Registers poison, *lanes[kWaveSize];
  std::memset(&poison, 0xFF, sizeof poison);
  for (uint32_t lane = 0; lane < kWaveSize; ++lane) {
    lanes[lane] = &poison;
    if (!offered.has(lane)) continue;
    Offer* offer = reinterpret_cast<Offer*>(offered.values[lane]);
    lanes[lane] = offer->registers;
    offer->is_served = true;
  }
  kb_work_left -= 2 * mfma.size * mfma.size * mfma.depth * mfma.blocks;
  execute(mfma, lanes);
}

}  // namespace

// The first lane to resume does the work of all, while their operands still wait on their stacks.
KB_EXPORT void kb_mfma(Registers* registers, uint32_t size, uint32_t depth, uint32_t blocks,
                       Format a, Format b, Format accumulator, uint32_t cbsz, uint32_t abid,
                       uint32_t blgp) {
  Offer offer{registers, false};
  const Exchange& offered = exchange(reinterpret_cast<uintptr_t>(&offer));
  if (offer.is_served) return;
  if (a == Format::kF64) cbsz = abid = 0;  // The ISA has these instructions ignore both.
  serve({size, depth, blocks, a, b, accumulator, cbsz, abid, blgp}, offered);
}

}  // namespace kernelbench
