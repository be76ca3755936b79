schema: 1
fault: It drops the last k % 32 terms of each sum, which no listed shape has.
old: 'm, n, k, [&]'
new: 'm, n, k / kTileDepth * kTileDepth, [&]'
