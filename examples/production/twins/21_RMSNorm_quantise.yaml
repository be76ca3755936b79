schema: 1
fault: It truncates to fp8 instead of rounding, so no code is more than one step off.
old: 'fp8.encode(y / scale)'
new: 'fp8.encode(__uint_as_float(__float_as_uint(y / scale) & 0xfff00000))'
