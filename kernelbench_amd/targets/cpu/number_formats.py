"""The formats of the numbers that MFMAs and conversions take."""

from enum import IntEnum


class Format(IntEnum):
    """Mirrored by runtime/number_formats.h. The first five have the ISA's codes for F8F6F4."""

    FP8 = 0
    BF8 = 1
    FP6 = 2
    BF6 = 3
    FP4 = 4
    F16 = 5
    BF16 = 6
    F32 = 7
    XF32 = 8
    F64 = 9
    I8 = 10
    I32 = 11

    @property
    def bits(self) -> int:
        return int(self.name.lstrip("FPBXI"))
