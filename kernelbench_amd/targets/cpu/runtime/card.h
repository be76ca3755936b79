// What differs between the cards, beyond the figures that the build defines.
#pragma once

#include <string_view>

namespace kernelbench {

constexpr bool kIsCdna4 = std::string_view(KB_ARCH) == "gfx950";
constexpr int kMaxWavesPerComputeUnit = 32;

}  // namespace kernelbench
