schema: 1
fault: It takes int4 to be symmetric, and reads -8 as -7.
old: 'int(nibble_at(packed, index)) - kZeroPoint'
new: 'max(int(nibble_at(packed, index)) - kZeroPoint, -7)'
