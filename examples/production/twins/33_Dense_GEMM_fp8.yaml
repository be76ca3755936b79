schema: 1
fault: It flushes the subnormal numbers of a to zero.
old: 'fp8.decode(a[i * k + l])'
new: 'a[i * k + l] & 0x78 ? fp8.decode(a[i * k + l]) : 0.f'
