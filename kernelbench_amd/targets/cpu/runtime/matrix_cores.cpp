// MFMA: D = A B + C, with each matrix spread over the lanes of a wave. The layouts are those of
// sections 7.1.4 and 7.1.5.1 in AMD's CDNA4 ISA guide, and the scales are those of section 7.2.1.
#include "matrix_cores.h"

#include <array>
#include <cstring>

namespace kernelbench {
namespace {

constexpr uint32_t kMaxItemsPerLane = 32;

// By item, then by lane. So the rows of A at one depth lie side by side, as do the columns of B.
using Items = double[kMaxItemsPerLane][kWaveSize];
using Sources = const uint8_t* [kWaveSize];

template <class T, int kCount>
using Run [[clang::ext_vector_type(kCount)]] = T;

template <class T>
T load(const void* bytes, uint32_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(bytes) + index * sizeof value, sizeof value);
  return value;
}

template <class Read>
void read_items(const Sources& sources, uint32_t count, Items& items, Read read) {
  for (uint32_t item = 0; item < count; ++item) {
#pragma unroll 8
    for (uint32_t lane = 0; lane < kWaveSize; ++lane) items[item][lane] = read(sources[lane], item);
  }
}

template <Format kFormat>
void read_small_floats(const Sources& sources, uint32_t count, Items& items) {
  static const auto values = [] {
    std::array<double, 256> decoded;
    for (uint32_t code = 0; code < 256; ++code) decoded[code] = small_float(kFormat).decode(code);
    return decoded;
  }();
  read_items(sources, count, items, [](const uint8_t* bytes, uint32_t item) {
    return values[packed_item(bytes, item, small_float(kFormat).bits)];
  });
}

void unpack(Format format, const Sources& sources, uint32_t count, Items& items) {
  const auto read = [&](auto item_of) { read_items(sources, count, items, item_of); };
  switch (format) {
    case Format::kF64:
      return read([](auto bytes, uint32_t item) { return load<double>(bytes, item); });
    case Format::kF32:
      return read([](auto bytes, uint32_t item) { return load<float>(bytes, item); });
    case Format::kXf32:
      return read([](auto bytes, uint32_t item) {
        return std::bit_cast<float>(load<uint32_t>(bytes, item) & ~0x1FFFu);
      });
    case Format::kF16:
      return read([](auto bytes, uint32_t item) { return from_f16(load<uint16_t>(bytes, item)); });
    case Format::kBf16:
      return read([](auto bytes, uint32_t item) { return from_bf16(load<uint16_t>(bytes, item)); });
    case Format::kFp8:
      return read_small_floats<Format::kFp8>(sources, count, items);
    case Format::kBf8:
      return read_small_floats<Format::kBf8>(sources, count, items);
    case Format::kFp6:
      return read_small_floats<Format::kFp6>(sources, count, items);
    case Format::kBf6:
      return read_small_floats<Format::kBf6>(sources, count, items);
    case Format::kFp4:
      return read_small_floats<Format::kFp4>(sources, count, items);
    default:
      return read([](auto bytes, uint32_t item) { return load<int8_t>(bytes, item); });
  }
}

// In an F8F6F4 instruction, a lane has 32 consecutive numbers of 4 or 6 bits, which share its
// scale. With 8 bits it has two runs of 16, half the depth apart. This moves them to the same
// places.
void join_runs(const Mfma& mfma, Items& items) {
  static Items split;
  std::memcpy(split, items, sizeof split);
  for (uint32_t item = 0; item < kMaxItemsPerLane; ++item) {
    for (uint32_t group = 0; group < kWaveSize / mfma.size; ++group) {
      const uint32_t k = item / 16 * mfma.depth / 2 + group * 16 + item % 16;
      std::copy_n(&split[item][group * mfma.size], mfma.size, &items[k % 32][k / 32 * mfma.size]);
    }
  }
}

void apply_scales(const Shares& shares, uint32_t offset, Items& items) {
  double scales[kWaveSize];
  for (uint32_t lane = 0; lane < kWaveSize; ++lane) {
    scales[lane] = from_e8m0(*shares[lane]->at(offset));
  }
  for (auto& item : items) {
    for (uint32_t lane = 0; lane < kWaveSize; ++lane) item[lane] *= scales[lane];
  }
}

// CBSZ groups the blocks by powers of two, and ABID picks the one whose A its group shares.
uint32_t source_of_a(const Mfma& mfma, uint32_t lane) {
  if (mfma.cbsz == 0 || mfma.a == Format::kF64) return lane;
  const uint32_t group_lanes = mfma.size << mfma.cbsz;
  return lane - lane % group_lanes + mfma.abid * mfma.size + lane % mfma.size;
}

uint32_t source_of_b(const Mfma& mfma, uint32_t lane) {
  if (mfma.blgp == 0 || mfma.a == Format::kF64) return lane;
  if (mfma.blgp < 3) return lane % 32 + 32 * (mfma.blgp - 1);
  if (mfma.blgp == 3) return (lane + 16) % kWaveSize;
  return lane % 16 + 16 * (mfma.blgp - 4);
}

void check_modifiers(const Mfma& mfma) {
  // The ISA has the instructions for f64 ignore both.
  if (mfma.a != Format::kF64 &&
      (mfma.cbsz > 4 || 1u << mfma.cbsz > mfma.blocks || mfma.abid >> mfma.cbsz)) {
    stop_as_unsupported("an MFMA whose cbsz or abid names a block that it does not have");
  }
  const bool has_blgp = mfma.blocks > 1 || mfma.a == Format::kF32 || mfma.a == Format::kF64;
  if (mfma.blgp > (has_blgp ? 7 : 0)) stop_as_unsupported("this blgp on this MFMA");
}

// A lane holds runs of consecutive rows in a column of D. Their sums are taken in a type that is
// wider than the accumulator, and rounded once. So no order that a card might use is more accurate.
template <class Accumulator>
struct Sums {
  static constexpr uint32_t kHeight = 4;
  using Stored = Run<Accumulator, kHeight>;
  using Factor = Run<double, kHeight>;
  using Wide = Factor;

  static Wide widened(Stored stored, const Mfma&) { return __builtin_convertvector(stored, Wide); }

  static Stored rounded(Wide sum) {
    if constexpr (std::is_integral_v<Accumulator>) {
      return __builtin_convertvector(__builtin_convertvector(sum, Run<int64_t, kHeight>), Stored);
    }
    return __builtin_convertvector(sum, Stored);
  }
};

template <>
struct Sums<double> {
  static constexpr uint32_t kHeight = 1;
  using Stored = double;
  using Factor = double;
  using Wide = long double;

  static Wide widened(Stored stored, const Mfma& mfma) { return mfma.blgp & 4 ? -stored : stored; }
  static Stored rounded(Wide sum) { return sum; }
};

template <uint32_t kSize, class Accumulator>
void multiply(const Mfma& mfma, const Items& a, const Items& b, const Shares& shares) {
  // A product of two such numbers is exact in a double, so fusing changes no result.
#pragma clang fp contract(fast)
  using S = Sums<Accumulator>;
  // As many sums as there are registers for.
  constexpr uint32_t kWidth = std::min(kSize, 8u);
  constexpr uint32_t kBlocksPerRun = std::max(1u, kWaveSize * S::kHeight / (kSize * kSize));
  constexpr uint32_t kGroupsPerRun = kWaveSize / kBlocksPerRun / kSize;
  constexpr uint32_t kRunsPerBlock = kSize / S::kHeight / kGroupsPerRun;
  const uint32_t blocks = mfma.blocks, c_offset = mfma.c_offset;
  const uint32_t inputs_per_lane = kSize * mfma.depth * blocks / kWaveSize;
  for (uint32_t block = 0; block < blocks; ++block) {
    for (uint32_t group = 0; group < kSize / S::kHeight; ++group) {
      const uint32_t run = group / kGroupsPerRun + kRunsPerBlock * (block / kBlocksPerRun);
      // Only the 4x4x4 of f64 has several rows and several blocks in one register.
      const uint32_t slot = block % kBlocksPerRun + kBlocksPerRun * (group % kGroupsPerRun);
      for (uint32_t left = 0; left < kSize; left += kWidth) {
        const Share* const* columns = &shares[kSize * slot + left];
        typename S::Wide sums[kWidth];
#pragma unroll
        for (uint32_t j = 0; j < kWidth; ++j) {
          const void* c = c_offset ? columns[j]->at(c_offset) : columns[j]->d;
          sums[j] = S::widened(load<typename S::Stored>(c, run), mfma);
        }
        for (uint32_t lane = kSize * block; lane < kWaveSize; lane += kSize * blocks) {
          for (uint32_t k = 0; k < inputs_per_lane; ++k) {
            const typename S::Wide rows = load<typename S::Factor>(&a[k][lane], group);
#pragma unroll
            for (uint32_t j = 0; j < kWidth; ++j) sums[j] += rows * b[k][lane + left + j];
          }
        }
#pragma unroll
        for (uint32_t j = 0; j < kWidth; ++j) {
          const typename S::Stored d = S::rounded(sums[j]);
          std::memcpy(static_cast<char*>(columns[j]->d) + run * sizeof d, &d, sizeof d);
        }
      }
    }
  }
}

template <class Accumulator>
auto multiplier(uint32_t size) {
  if (size == 4) return multiply<4, Accumulator>;
  return size == 16 ? multiply<16, Accumulator> : multiply<32, Accumulator>;
}

}  // namespace

void execute(const Mfma& mfma, const Shares& shares) {
  check_modifiers(mfma);
  alignas(64) static Items a, b;
  Sources a_sources, b_sources;
  for (uint32_t lane = 0; lane < kWaveSize; ++lane) {
    a_sources[lane] = shares[lane]->at(mfma.a_offset);
    b_sources[lane] = shares[lane]->at(mfma.b_offset);
  }
  for (uint32_t lane = 0; lane < kWaveSize && mfma.cbsz | mfma.blgp; ++lane) {
    a_sources[lane] = shares[source_of_a(mfma, lane)]->at(mfma.a_offset);
    b_sources[lane] = shares[source_of_b(mfma, lane)]->at(mfma.b_offset);
  }
  const uint32_t inputs_per_lane = mfma.size * mfma.depth * mfma.blocks / kWaveSize;
  unpack(mfma.a, a_sources, inputs_per_lane, a);
  unpack(mfma.b, b_sources, inputs_per_lane, b);
  if (mfma.is_f8f6f4 && mfma.a <= Format::kBf8) join_runs(mfma, a);
  if (mfma.is_f8f6f4 && mfma.b <= Format::kBf8) join_runs(mfma, b);
  if (mfma.a_scale_offset) {
    apply_scales(shares, mfma.a_scale_offset + mfma.a_scale_byte % 4, a);
    apply_scales(shares, mfma.b_scale_offset + mfma.b_scale_byte % 4, b);
  }
  if (mfma.accumulator == Format::kF32) return multiplier<float>(mfma.size)(mfma, a, b, shares);
  if (mfma.accumulator == Format::kI32) return multiplier<int32_t>(mfma.size)(mfma, a, b, shares);
  // For f64, the bits of BLGP negate A, B and C.
  if ((mfma.blgp ^ mfma.blgp >> 1) & 1) {
    for (double& value : a[0]) value = -value;
  }
  multiplier<double>(mfma.size)(mfma, a, b, shares);
}

}  // namespace kernelbench
