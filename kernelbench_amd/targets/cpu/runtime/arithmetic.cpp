// The single-lane instructions that LLVM has no portable form of. Where the card approximates,
// to about one unit in the last place, these are as exact as the host's math library.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "budget.h"

using namespace kernelbench;

namespace {

template <class T>
using Widened = std::conditional_t<sizeof(T) == 8, double, float>;

template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, uint64_t,
                                std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>;

template <class T>
constexpr int kMantissaBits = sizeof(T) == 8   ? 52
                              : sizeof(T) == 4 ? 23
                                               : 10;

template <class T>
T fraction(T x) {
  const T below_one = std::bit_cast<T>(Bits<T>(std::bit_cast<Bits<T>>(T(1)) - 1));
  return std::min(T(x - std::floor(Widened<T>(x))), below_one);
}

double mantissa(double x) {
  int exponent;
  return std::frexp(x, &exponent);
}

int exponent(double x) { return std::isfinite(x) && x != 0 ? std::ilogb(x) + 1 : 0; }

// The mask's bits are: signalling NaN, quiet NaN, then the classes from -inf up to +inf.
template <class T>
bool is_in_class(T x, uint32_t mask) {
  const uint64_t bits = std::bit_cast<Bits<T>>(x), sign = uint64_t{1} << (8 * sizeof(T) - 1);
  const uint64_t magnitude = bits & (sign - 1), least_normal = uint64_t{1} << kMantissaBits<T>;
  const uint64_t infinity = sign - least_normal;
  if (magnitude > infinity) return mask >> (magnitude & least_normal / 2 ? 1 : 0) & 1;
  const int rank = (magnitude > 0) + (magnitude >= least_normal) + (magnitude == infinity);
  return mask >> (bits & sign ? 5 - rank : 6 + rank) & 1;
}

float median(float a, float b, float c) {
  if (std::isnan(a) || std::isnan(b) || std::isnan(c)) return std::fmin(std::fmin(a, b), c);
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

// Returned in the same registers as LLVM's { T, i1 }.
template <class T>
struct Scaled {
  T value;
  uint64_t needs_scaling_back;
};

template struct Scaled<float>;
template struct Scaled<double>;

// The card scales only operands near the ends of the range.
template <class T>
Scaled<T> scale_for_division(T numerator, T denominator, uint32_t gives_numerator) {
  constexpr int kSafeExponent = sizeof(T) == 8 ? 380 : 45;
  if (std::max(std::abs(exponent(numerator)), std::abs(exponent(denominator))) > kSafeExponent) {
    stop_as_unsupported("the builtin amdgcn.div.scale on very large or small numbers");
  }
  if (numerator == 0 || denominator == 0) return {NAN, false};
  return {gives_numerator & 1 ? numerator : denominator, false};
}

template <class T>
T finish_division(T a, T b, T c, uint32_t scales_back) {
  if (scales_back & 1) stop_as_unsupported("the builtin amdgcn.div.fmas with scaling");
  return std::fma(a, b, c);
}

double mend_quotient(double quotient, double denominator, double numerator) {
  const double exact = numerator / denominator;
  return std::isnormal(exact) && std::isfinite(quotient) ? std::copysign(quotient, exact) : exact;
}

constexpr uint64_t kFractionOfTwoOverPi[] = {
    0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
    0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484,
    0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F,
    0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B,
    0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};

}  // namespace

#define KB_DEFINE_FOR_EVERY_WIDTH(suffix, T)                                                   \
  KB_EXPORT T kb_amdgcn_rcp_##suffix(T x) { return 1 / Widened<T>(x); }                        \
  KB_EXPORT T kb_amdgcn_rsq_##suffix(T x) { return Widened<T>(1 / std::sqrt(double(x))); }     \
  KB_EXPORT T kb_amdgcn_sqrt_##suffix(T x) { return std::sqrt(Widened<T>(x)); }                \
  KB_EXPORT T kb_amdgcn_fract_##suffix(T x) { return fraction(x); }                            \
  KB_EXPORT T kb_amdgcn_frexp_mant_##suffix(T x) { return mantissa(x); }                       \
  KB_EXPORT bool kb_amdgcn_class_##suffix(T x, uint32_t mask) { return is_in_class(x, mask); } \
  KB_EXPORT T kb_amdgcn_div_fixup_##suffix(T quotient, T denominator, T numerator) {           \
    return mend_quotient(quotient, denominator, numerator);                                    \
  }

KB_DEFINE_FOR_EVERY_WIDTH(f16, _Float16)
KB_DEFINE_FOR_EVERY_WIDTH(f32, float)
KB_DEFINE_FOR_EVERY_WIDTH(f64, double)

#define KB_DEFINE_UP_TO_32_BITS(suffix, T)                                                       \
  KB_EXPORT T kb_amdgcn_exp2_##suffix(T x) { return std::exp2(float(x)); }                       \
  KB_EXPORT T kb_amdgcn_log_##suffix(T x) { return std::log2(float(x)); }                        \
  KB_EXPORT T kb_amdgcn_sin_##suffix(T turns) { return std::sin(2 * std::numbers::pi * turns); } \
  KB_EXPORT T kb_amdgcn_cos_##suffix(T turns) { return std::cos(2 * std::numbers::pi * turns); } \
  KB_EXPORT T kb_amdgcn_fmed3_##suffix(T a, T b, T c) { return median(a, b, c); }

KB_DEFINE_UP_TO_32_BITS(f16, _Float16)
KB_DEFINE_UP_TO_32_BITS(f32, float)

#define KB_DEFINE_FROM_32_BITS(suffix, T)                                                        \
  KB_EXPORT int32_t kb_amdgcn_frexp_exp_i32_##suffix(T x) { return exponent(x); }                \
  KB_EXPORT Scaled<T> kb_amdgcn_div_scale_##suffix(T numerator, T denominator, uint32_t which) { \
    return scale_for_division(numerator, denominator, which);                                    \
  }                                                                                              \
  KB_EXPORT T kb_amdgcn_div_fmas_##suffix(T a, T b, T c, uint32_t scales_back) {                 \
    return finish_division(a, b, c, scales_back);                                                \
  }

KB_DEFINE_FROM_32_BITS(f32, float)
KB_DEFINE_FROM_32_BITS(f64, double)

KB_EXPORT int16_t kb_amdgcn_frexp_exp_i16_f16(_Float16 x) { return exponent(x); }

// 53 bits of 2/pi, from where they begin to matter to the angle `x`.
KB_EXPORT double kb_amdgcn_trig_preop_f64(double x, uint32_t segment) {
  const int biased_exponent = std::bit_cast<uint64_t>(x) >> 52 & 0x7FF;
  const int skipped = 53 * (segment & 31) + std::max(biased_exponent - 1077, 0);
  const size_t word = skipped / 64;
  if (word + 1 >= std::size(kFractionOfTwoOverPi)) return 0;
  const auto window = static_cast<unsigned __int128>(kFractionOfTwoOverPi[word]) << 64 |
                      kFractionOfTwoOverPi[word + 1];
  const uint64_t bits = window << skipped % 64 >> (128 - 53);
  return std::ldexp(double(bits), -53 - skipped + (biased_exponent >= 1968 ? 128 : 0));
}

// All memory is one kind here, and the generic paths suit it.
KB_EXPORT bool kb_amdgcn_is_shared(void*) { return false; }
KB_EXPORT bool kb_amdgcn_is_private(void*) { return false; }

// A real clock would make a loop that waits for it do more work on a faster machine.
KB_EXPORT uint64_t kb_amdgcn_s_memtime() { return kernelbench::work_done(); }
KB_EXPORT uint64_t kb_amdgcn_s_memrealtime() { return kernelbench::work_done(); }

KB_EXPORT uint32_t kb_amdgcn_groupstaticsize() {
  return running_launch->kernel->static_lds_bytes();
}
